# For a detector that is to work in the field. Training uses these steps also where no recipe is set.
growth: 2
change_originals: true
steps:
  - lab_to_field: {p: 0.9, side: [0.35, 0.9]}
  - flip: {p: 0.5}
  - zoom: {p: 0.7}
  - brightness: {p: 0.7}
