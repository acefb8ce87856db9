"""What any part of polrr may use: errors, files, hardware, threads and seeds."""
