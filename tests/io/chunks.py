from stsjax.sheets.files import rereadable


def read_chunks(path, size):
    with rereadable(path, size) as chunks:
        yield from chunks()
