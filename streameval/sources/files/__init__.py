"""Which files a source has, and how each is opened: on a disk, in a bucket or as a pipe. Start at `paths`."""
