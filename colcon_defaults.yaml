# Many tests run nodes in real time, so one package is tested at a time.
test:
  executor: sequential
