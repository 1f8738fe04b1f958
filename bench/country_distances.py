"""Writes fraud/rules/country_distances.csv: the least distance between each two countries.

    pip install numpy pyshp scipy
    python bench/country_distances.py ne_10m_admin_0_countries.shp > fraud/rules/country_distances.csv

The shapes are Natural Earth's "Admin 0 - Countries" at 1:10 million (naturalearthdata.com), in the public domain.
"""

import sys
from collections import defaultdict

import numpy as np
import shapefile
from scipy.spatial import KDTree

EARTH_RADIUS_KM = 6371.0
STEP_KM = 10  # distances are rounded down to this, which is about the shapes' accuracy

# Territories with an ISO code of their own that Natural Earth draws as part of another country. Left there, they
# would make France a neighbour of Brazil. Code: (drawn as, latitude, longitude, radius in km).
TERRITORIES = {
    "BQ": ("NL", 15.0, -65.5, 700),
    "BV": ("NO", -54.4, 3.4, 100),
    "CC": ("AU", -12.1, 96.9, 100),
    "CX": ("AU", -10.5, 105.6, 100),
    "GF": ("FR", 4.0, -53.0, 500),
    "GP": ("FR", 16.2, -61.5, 90),
    "MQ": ("FR", 14.6, -61.0, 70),
    "RE": ("FR", -21.1, 55.5, 100),
    "SJ": ("NO", 78.5, 20.0, 550),
    "TK": ("NZ", -9.0, -171.8, 200),
    "YT": ("FR", -12.8, 45.1, 100),
}


def on_sphere(longitudes_latitudes: np.ndarray) -> np.ndarray:
    east, north = np.radians(longitudes_latitudes).T
    return np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])


def outlines(path: str) -> dict[str, np.ndarray]:
    points: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for country in shapefile.Reader(path).iterShapeRecords():
        if len(code := country.record["ISO_A2_EH"]) == 2:
            points[code] += country.shape.points
    found = {code: on_sphere(np.array(outline)) for code, outline in points.items()}
    for code, (parent, latitude, longitude, radius_km) in TERRITORIES.items():
        centre = on_sphere(np.array([[longitude, latitude]]))
        inside = np.linalg.norm(found[parent] - centre, axis=1) * EARTH_RADIUS_KM < radius_km
        found[code], found[parent] = found[parent][inside], found[parent][~inside]
    return found


def least_km(one: KDTree, other: KDTree) -> int:
    small, large = sorted((one, other), key=lambda tree: tree.n)
    chord = large.query(small.data[::200])[0].min()  # a bound that spares most of the search
    chord = min(chord, large.query(small.data, distance_upper_bound=chord)[0].min())
    return int(2 * EARTH_RADIUS_KM * np.arcsin(chord / 2) // STEP_KM * STEP_KM)


def main(path: str) -> None:
    trees = {code: KDTree(points) for code, points in sorted(outlines(path).items())}
    print("# Each country, then its least distance in km to the country of each line above.")
    print("# Made with Natural Earth (public domain) by bench/country_distances.py.")
    above: list[KDTree] = []
    for code, tree in trees.items():
        print(code, *(least_km(tree, other) for other in above), sep=",")
        above.append(tree)


if __name__ == "__main__":
    main(sys.argv[1])
