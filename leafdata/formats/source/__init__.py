"""What every format's reader works from: a source's files, their paths and names, and annotations."""
