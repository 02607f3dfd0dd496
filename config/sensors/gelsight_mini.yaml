# GelSight Mini, with a plain gel or one with dots. Forces are relative until `neo calibrate gel`.
name: gelsight_mini
camera:
  usb_name: GelSight Mini
  # Its only mode. It advertises 25 fps, and Linux receives 18.75.
  size_px: [3280, 2464]
  asked_hz: 25
  rate_hz: 18.75
  # A seventh of each side is left out, since the housing shows there.
  crop_px: [468, 352, 2344, 1760]
image_px: [320, 240]
pixel_m: 0.0000634
