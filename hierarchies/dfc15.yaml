format: hmlc-hierarchy
version: 1
name: dfc15
source: >-
  The 8 labels of multi-label DFC15 (2015 IEEE GRSS Data Fusion Contest). Classes with a code, and the edges
  between them, are the CORINE Land Cover nomenclature's. The placement of the 8 labels is model-labelled;
  water is directly under Water bodies, as the label does not tell inland from marine. This is not the MAPLE
  paper's own file, which has 17 classes.
classes:
  Artificial surfaces: {code: "1"}
  Urban fabric: {parents: [Artificial surfaces], code: "1.1"}
  building: {parents: [Urban fabric]}
  "Industrial, commercial and transport units": {parents: [Artificial surfaces], code: "1.2"}
  Road and rail networks and associated land: {parents: ["Industrial, commercial and transport units"], code: "1.2.2"}
  impervious: {parents: [Road and rail networks and associated land]}
  car: {parents: [Road and rail networks and associated land]}
  Port areas: {parents: ["Industrial, commercial and transport units"], code: "1.2.3"}
  boat: {parents: [Port areas]}
  "Mine, dump and construction sites": {parents: [Artificial surfaces], code: "1.3"}
  clutter: {parents: ["Mine, dump and construction sites"]}
  Forest and semi natural areas: {code: "3"}
  Forests: {parents: [Forest and semi natural areas], code: "3.1"}
  tree: {parents: [Forests]}
  Scrub and/or herbaceous vegetation associations: {parents: [Forest and semi natural areas], code: "3.2"}
  vegetation: {parents: [Scrub and/or herbaceous vegetation associations]}
  Water bodies: {code: "5"}
  water: {parents: [Water bodies]}
