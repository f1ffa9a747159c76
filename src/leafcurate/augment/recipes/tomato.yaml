# The five methods of the YOLO-BSMamba paper (section 2.1.2), which triples its training split. It gives no strengths.
growth: 3
steps:
  - rotate: {p: 0.6}
  - greyscale: {p: 0.1}
  - brightness: {p: 0.6}
  - random_mask: {p: 0.4}
  - gaussian_noise: {p: 0.4}
