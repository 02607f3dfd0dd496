# DIGIT, upright as its own library shows it. Forces are relative until `neo calibrate gel`.
name: digit
camera:
  usb_name: DIGIT
  # At 640×480 some frames arrive rolled sideways. This mode also runs at 60 fps.
  size_px: [320, 240]
  rate_hz: 30
  rotation_deg: 90
  led_levels: [15, 15, 15]
image_px: [240, 320]
# For the whole frame. The figure of 0.0405 mm is for its middle five sevenths, enlarged.
pixel_m: 0.0000566
