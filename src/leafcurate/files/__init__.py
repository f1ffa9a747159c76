"""Text, tables, archives and images as files on a disk, and the one atomic write."""
