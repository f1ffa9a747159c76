"""Opens each file of an export's val part in labelme's own window, and prints the files and shapes that it shows."""

import sys
from pathlib import Path

from labelme.app import MainWindow
from PyQt5.QtWidgets import QApplication

application, window = QApplication([]), MainWindow()
files, shapes = sorted(Path(sys.argv[2], "images/val").glob("*.json")), 0
for file in files:
    window._load_file(str(file))
    shapes += len(window._canvas_widgets.canvas.shapes)
print(len(files), shapes)
