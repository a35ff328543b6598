from hemastream_schemas.gates import Gate, Polygon


def box(x, y, left=-9, right=99, bottom=-9, top=99):
    return Polygon(x=x, y=y, vertices=((left, bottom), (right, bottom), (right, top), (left, top)))


def gate(*polygons, within=None, name="A", tube_id="t"):
    return Gate(name=name, tube_id=tube_id, within=within, polygons=polygons)
