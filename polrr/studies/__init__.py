"""What nothing else imports: DoubleDIP, the paper's figures, and the benchmark."""
