# Sony's IMX250MZR, the mono sensor in Lucid, FLIR and Basler polarization cameras.
layout: [90, 45, 135, 0]  # the angles of a 2x2 tile, or of a quad view, in reading order
bayer: null               # a colour sensor's pattern of tiles: RGGB, GRBG, GBRG or BGGR
bit_depth: null           # in 16-bit files; by default from the header or the values, or else 12
black_level: 0            # in the file's own values
white_level: null         # likewise; needed for floats above 1
gamma: null               # the exponent that makes the files linear; by default 1, or sRGB if a file says so
pixel_format: null        # of .raw files, such as PolarizeMono12p
width: 2448               # of .raw files
height: 2048
quad_view: false          # four angle images side by side, rather than a mosaic
angles: null              # of images whose names hold none, in natural order; or of pages or channels
pages: auto               # a TIFF's pages are `frames` of a series, or the `angles` of one view
checks: true              # refuse captures whose pixels contradict these settings
