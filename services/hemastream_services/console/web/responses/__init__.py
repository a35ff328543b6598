"""What is sent back: a page (`rendering`), a file (`downloads`) or one of the `errors`."""
