# Make one table, and a sheet of pictures, from several evals.
#
#   polrr compare evals=runs/table3_eval against=demo
#   polrr compare evals=runs/evals "rows={Malus: runs/evals/0, Ours: demo}" output=paper/table2
#
# Runs that differ only in their seed form one row, and test sets stand side by side. Writes
# table.{md,tex,csv} and sheet.png.

defaults:
  - _self_

evals: ???                # folders; every metrics.json in or under them counts
rows: {}                  # the rows to show, in order, as {name: its label or eval folder}
against: null             # the row that gains are measured from; by default the first method
pictures: 4               # images of each test set on the sheet, from easy to hard
images: []                # or the images to show there, by name
output: null              # by default a new folder under runs/
