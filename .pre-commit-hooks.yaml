- id: naon-repair
  name: naon repair
  description: Fail if a sentence or a paragraph of a Markdown file is out of place.
  entry: naon repair --check
  language: python
  types: [markdown]
  require_serial: true

- id: naon-repair-in-place
  name: naon repair in place
  description: Move the sentences and paragraphs of Markdown files that are out of place.
  entry: naon repair --in-place
  language: python
  types: [markdown]
  require_serial: true
