version: v2
lint:
  use:
    - BASIC
  except:
    - PACKAGE_DIRECTORY_MATCH
breaking:
  use:
    - FILE
    - FIELD_WIRE_COMPATIBLE_CARDINALITY
  ignore_only:
    # Hadoop's own fields all have presence, so heeding it changes nothing on the wire.
    FIELD_SAME_CARDINALITY:
      - yarn/types.proto
