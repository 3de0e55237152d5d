$schema: https://json-schema.org/draft/2020-12/schema
description: celltaxa's settings. config/README.md explains them.
type: object
additionalProperties: false
properties:
  only: {$ref: "#/$defs/names"}
  mirror: {type: [string, "null"]}
  downloads: {type: string}
  geo_url: {$ref: "#/$defs/address"}
  seeds: {type: integer, minimum: 1, maximum: 1000}
  epochs:
    type: array
    minItems: 1
    uniqueItems: true
    items: {type: integer, minimum: 1, maximum: 10000}
  label_fraction: {$ref: "#/$defs/fraction"}
  methods: {$ref: "#/$defs/names", minItems: 1}
  headline_fractions: {type: array, items: {$ref: "#/$defs/fraction"}}
  headline_methods: {$ref: "#/$defs/names"}
  max_pairwise_cells: {type: integer, minimum: 0, maximum: 30000}
  backend: {enum: [torch, dgl]}
  device: {enum: [auto, cpu, cuda]}
  cells:
    type: object
    propertyNames: {$ref: "#/$defs/name"}
    additionalProperties: {$ref: "#/$defs/cell_dataset"}
  neurons:
    type: object
    propertyNames: {$ref: "#/$defs/name"}
    additionalProperties: {$ref: "#/$defs/neuron_dataset"}
  own_methods:
    type: object
    propertyNames: {$ref: "#/$defs/name"}
    additionalProperties: {$ref: "#/$defs/own_method"}
  neuromorpho_url: {$ref: "#/$defs/address"}
  features: {enum: [measured, published]}
  bmsf: {type: object}
  pathvars: {type: object}

$defs:
  # Names become directory names, so they exclude characters that are special in a path or a shell.
  name: {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}\Z'}
  names: {type: array, items: {type: string}}
  address: {type: string, pattern: "^https?://"}
  series: {type: string, pattern: '^GSE\d+$'}
  file: {type: string, pattern: "^[^/.][^/]*$"}
  fraction: {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1}
  regex: {type: string, format: regex}
  sha256: {type: string, pattern: "^[0-9a-fA-F]{64}$"}
  md5: {type: string, pattern: "^[0-9a-fA-F]{32}$"}

  labels:
    type: object
    additionalProperties: false
    description: give exactly one of pattern, table, column and characteristic
    oneOf:
      - required: [pattern]
      - required: [characteristic]
      - anyOf: [required: [table], required: [column]]
    properties:
      pattern: {$ref: "#/$defs/regex"}
      table: {type: string}
      column: {type: string}
      characteristic: {type: string}
      title: {$ref: "#/$defs/regex"}
      cell: {type: string}

  own_method:
    type: object
    additionalProperties: false
    required: [command]
    properties:
      command: {type: string}
      conda: {type: string}
      files: {$ref: "#/$defs/names"}
      threads: {type: integer, minimum: 1}
      title: {type: string}

  cell_dataset:
    type: object
    additionalProperties: false
    description: give exactly one of source and samples
    oneOf: [required: [source], required: [samples]]
    properties:
      source:
        type: object
        additionalProperties: false
        description: give exactly one of path, url, and geo with file
        oneOf: [required: [path], required: [url], required: [geo, file], required: [bundled]]
        properties:
          path: {type: string}
          url: {$ref: "#/$defs/address"}
          geo: {$ref: "#/$defs/series"}
          file: {$ref: "#/$defs/file"}
          bundled: {enum: [ning_subset.csv.gz]}
          sha256: {$ref: "#/$defs/sha256"}
          md5: {$ref: "#/$defs/md5"}
      cells_in: {enum: [rows, columns]}
      annotation_columns: {$ref: "#/$defs/names"}
      keep: {$ref: "#/$defs/regex"}
      labels: {$ref: "#/$defs/labels"}
      samples:
        description: "give the path of a sample sheet, or {geo: GSE...}"
        oneOf:
          - type: string
          - type: object
            additionalProperties: false
            required: [geo]
            properties:
              geo: {$ref: "#/$defs/series"}
              keep: {$ref: "#/$defs/regex"}
      condition: {type: string}
      sample_column:
        description: give the name of a column, or false
        oneOf: [{type: string, minLength: 1}, const: false]
      layer: {type: string}
      reference:
        type: object
        additionalProperties: false
        description: give exactly one of path, url, and geo with file
        oneOf: [required: [path], required: [url], required: [geo, file]]
        properties:
          path: {type: string}
          url: {$ref: "#/$defs/address"}
          geo: {$ref: "#/$defs/series"}
          file: {$ref: "#/$defs/file"}
          sha256: {$ref: "#/$defs/sha256"}
          md5: {$ref: "#/$defs/md5"}
          labels: {$ref: "#/$defs/labels"}
          layer: {type: string}
          cells_in: {enum: [rows, columns]}
          unlabelled: {$ref: "#/$defs/names"}
      markers: {type: string}
      tissue: {type: string}
      marker_options: {type: object}
      clusters: {type: string}
      hold_out: {type: string}
      unlabelled: {$ref: "#/$defs/names"}
      drop_unlabelled: {type: boolean}
      relabel:
        type: array
        items:
          type: object
          additionalProperties: false
          required: [to, cells]
          properties:
            to: {type: string}
            prefix: {type: string}
            cells: {type: array, items: {type: [string, integer]}}
      batch: {type: string}
      labels_are: {type: string}
      credit: {type: string}
      expected:
        type: object
        additionalProperties: false
        properties:
          cells: {type: integer}
          genes: {type: integer}
          classes: {type: integer}
          sha256: {$ref: "#/$defs/sha256"}
          md5: {$ref: "#/$defs/md5"}

  neuron_dataset:
    type: object
    additionalProperties: false
    required: [source]
    properties:
      source:
        type: object
        additionalProperties: false
        description: give exactly one of folder, table, manifest, uploaded_before and simulate
        oneOf:
          - required: [folder]
          - required: [table]
          - required: [manifest]
          - required: [uploaded_before]
          - required: [simulate]
        properties:
          folder: {type: string}
          table: {type: string}
          manifest: {type: string}
          uploaded_before: {type: string, pattern: '^\d{4}-\d\d-\d\d$'}
          simulate: {type: integer, minimum: 0}
      labels: {type: string}
      label_column: {type: string}
      reference:
        type: object
        additionalProperties: false
        required: [path]
        properties:
          path: {type: string}
          labels: {type: string}
          label_column: {type: string}
      archive: {type: string}
      unlabelled: {$ref: "#/$defs/names"}
      drop_unlabelled: {type: boolean}
      scale: {type: number, exclusiveMinimum: 0}
      credit: {type: string}
