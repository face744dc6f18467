"""What every layer uses: errors, options, translations, the trend test and the run folder. Standard library only."""
