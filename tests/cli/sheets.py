"""Small sheets, model-written and model-labelled. They share one tree, so the kernel compiles once."""

import csv
import io

STACK = "A list where the last item added is the first removed"
QUEUE = "A list where the first item added is the first removed"
KEY = f"""Question,Question text,Reference,Reference 2,Max points
1,What is a stack?,{STACK},A LIFO structure,5
2,What is a queue?,{QUEUE},,2
"""
WIDE = """Name,Q1,Q1 points,Q2,Q2 points
Ada,The last item added is removed first,5,The first item added is removed first,2
Ben,A pile of plates,1.5,A kind of tree,0
Flo,It sorts numbers,0,The item added first leaves first,2
Gus,The item added last leaves first,5,I do not know,0
Cy,A LIFO structure,,Like a line at a shop,
Di,,,The oldest item is removed first,
Ed,a lifo  STRUCTURE,,Like a line at a shop,
Hal,it sorts  numbers,,A list,
"""
HEADER = ["id", "Model answer", "Student answer", "Points"]
GRADED = [
    ["1", STACK, "The last item added is removed first", "5"],
    ["2", STACK, "A pile of plates", "1.5"],
    ["3", STACK, "It sorts numbers", "0"],
    ["4", STACK, "The item added last leaves first", "5"],
    ["5", QUEUE, "The first item added is removed first", "5"],
    ["6", QUEUE, "A kind of tree", "0"],
    ["8", QUEUE, "The item added first leaves first", "5"],
    ["9", QUEUE, "I do not know", "0"],
]
UNGRADED = [
    ["10", STACK, "The last item you added is the first one removed", ""],
    ["11", STACK, "Something about music", ""],
    ["12", QUEUE, "Like a line at a shop", ""],
]
LONG = [HEADER, *GRADED, *UNGRADED]


def as_csv(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()


def records(text, separator=","):
    return list(csv.DictReader(io.StringIO(text), delimiter=separator))
