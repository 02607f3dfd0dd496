# Adds the host's NVIDIA GPUs to compose.yaml. It needs the NVIDIA Container Toolkit.
services:
  neo:
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu, compute, utility, graphics]}
