# Both hooks run in one process, since a repair may span the files given.
- id: tapefix
  name: tapefix
  description: Report the lines that cut a TensorFlow gradient.
  entry: tapefix --force-exclude
  language: python
  types_or: [python, jupyter]
  require_serial: true

- id: tapefix-write
  name: tapefix --write
  description: Repair cut TensorFlow gradients, and report what has no safe repair.
  entry: tapefix --force-exclude --write
  language: python
  types_or: [python, jupyter]
  require_serial: true
