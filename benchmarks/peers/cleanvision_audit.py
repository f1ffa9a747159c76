import os
import sys

from cleanvision import Imagelab

if __name__ == "__main__":
    lab = Imagelab(sys.argv[1], verbose=False)
    lab.find_issues(n_jobs=os.cpu_count(), verbose=False)
    print(lab.issue_summary["num_images"].sum(), "findings")
