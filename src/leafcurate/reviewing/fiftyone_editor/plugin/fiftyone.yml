name: "@leafcurate/review"
description: Saves each edit at once, and makes a review's decisions buttons with keys
license: Apache-2.0
js_bundle: register.js
py_entry: operators.py
operators:
  - save
  - conflicts
