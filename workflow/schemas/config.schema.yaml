# Each description completes the sentence "expected ..." in an error message.
$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
properties:
  problems: {$ref: "#/$defs/optional_paths"}

$defs:
  optional_paths:
    description: a file, a folder, a glob or a list of them
    type: [string, array, "null"]
    minLength: 1
    items: {description: a path, type: string, minLength: 1}
