"""What all code in a process uses: loops, their wake signal, logs and metrics."""
