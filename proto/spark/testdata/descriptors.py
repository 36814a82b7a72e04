"""Prints the descriptors of the installed client's messages, as a FileDescriptorSet."""

import sys
from importlib import import_module

descriptors = import_module("google.protobuf.descriptor_pb2").FileDescriptorSet()
files, todo = {}, [import_module("pyspark.sql.connect.proto.base_pb2").DESCRIPTOR]
while todo:
    file = todo.pop()
    files[file.name] = file
    todo += file.dependencies
for file in files.values():
    file.CopyToProto(descriptors.file.add())
sys.stdout.buffer.write(descriptors.SerializeToString())
