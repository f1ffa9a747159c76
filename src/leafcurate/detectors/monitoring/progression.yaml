# How a disease is assumed to move on one tree. These are round guesses, not measurements: copy this file, put in what
# you know of your orchard, and pass it to `curate monitor --progression`.

# The belief before a tree's first photo.
start: {healthy: 0.7, early: 0.1, middle: 0.1, late: 0.1}

# The mean number of days that each move would take. A move that is left out never happens.
days:
  default:
    healthy: {early: 60}
    early: {middle: 10, healthy: 60}
    middle: {late: 10, healthy: 120}
    late: {healthy: 120}
  # apricot/brown_rot:
  #   healthy: {early: 30}
  #   early: {middle: 3}
  #   middle: {late: 4}

# Days to the next visit = 1 / (visits_per_change × the daily chance of a change), within these bounds.
visits_per_change: 4
least_days: 2
most_days: 14
