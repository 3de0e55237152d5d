"""The page and the plot that sum up a study of many samples."""
