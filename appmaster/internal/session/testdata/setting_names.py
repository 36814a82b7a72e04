"""Prints spark_setting_names.txt: the first two parts of each name under spark.sql. that the installed Spark's classes hold."""

import pathlib
import re
import textwrap
import zipfile

import pyspark

# In a class file a text follows its tag and length, so this passes over org.apache.spark.sql and names within sentences.
NAME = re.compile(rb"\x01\x00.spark\.sql\.(\w+(?:\.\w+)?)", re.DOTALL)

names = set()
for jar in (pathlib.Path(pyspark.__file__).parent / "jars").glob("spark-*.jar"):
    with zipfile.ZipFile(jar) as archive:
        for member in archive.namelist():
            names.update(name.decode() for name in NAME.findall(archive.read(member)))
print(textwrap.fill(" ".join(sorted(names)), 160))
