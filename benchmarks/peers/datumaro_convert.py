import sys

import datumaro

format_name, source, out = sys.argv[1:]
datumaro.Dataset.import_from(source, format_name).export(out, "yolo", save_media=True)
