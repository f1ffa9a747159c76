import sys

from cleanvision import Imagelab

if __name__ == "__main__":
    lab = Imagelab(sys.argv[1], verbose=False)
    lab.find_issues(verbose=False)
    print(lab.issue_summary["num_images"].sum(), "findings")
