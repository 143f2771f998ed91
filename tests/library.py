"""A small lending library as related tables, with no questions."""

from helpers import write_csv

CITIES = [("Lisbon", "Portugal", 545_000), ("Porto", "Portugal", 232_000), ("Oslo", "Norway", 709_000)]
CITIES += [("Bergen", "Norway", 289_000), ("Lyon", "France", 522_000), ("Nantes", "France", 323_000)]
AUTHORS = [  # id, name, birthplace, date of birth, zq code
    (1, "Ines Valadao", "Lisbon", "1951-03-04", "Aster"),
    (2, "Sigrid Halvorsen", "Oslo", "1964-11-20", "Birch"),
    (3, "Maurice Delacroix", "Lyon", "1938-07-09", "Aster"),
    (4, "Tomas Brekke", "Bergen", "1979-01-30", "Cedar"),
    (5, "Odile Marchand", "Lyon", "", "Birch"),
    (6, "Rui Teixeira", "", "1983-05-17", "Cedar"),
    (7, "Anna Lund", "Oslo", "1970-02-02", "Aster"),
    (8, "Anna Lund", "Porto", "1990-09-12", "Birch"),
]
BOOKS = [  # title, author, genre, pages, price
    ("Salt Harbour", 1, "mystery", 320, 12.5),
    ("Paper Lanterns", 1, "poetry", 96, 8),
    ("Winter Orchard", 2, "mystery", 410, 15),
    ("Glass Meridian", 2, "fantasy", 655, 22),
    ("Quiet Engines", 2, "fantasy", 280, 11),
    ("Copper Tide", 3, "romance", 198, 9.5),
    ("Velvet Compass", 4, "mystery", 350, 14),
    ("Amber Foxes", 5, "poetry", 74, 6),
    ("Hollow Crown", 6, "fantasy", 512, 19),
    ("Distant Bells", 7, "romance", 240, 10),
    ("Marble Rain", 8, "mystery", 305, 13),
]


def library(folder):
    write_csv(folder / "cities.csv", ("name", "country", "population"), CITIES)
    write_csv(folder / "authors.csv", ("id", "name", "birthplace", "date_of_birth", "zq"), AUTHORS)
    write_csv(folder / "books.csv", ("title", "author_id", "genre", "pages", "price"), BOOKS)
    write_csv(folder / "glossary.csv", ("term", "aliases"), [("zq", "guild")])
    return folder
