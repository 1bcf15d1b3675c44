"""Everything below the command line. Data flows source, frames, algorithm, rows, writer."""
