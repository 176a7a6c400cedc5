format: hmlc-hierarchy
version: 1
name: aid
source: >-
  The 17 labels of multi-label AID and UC Merced under CORINE Land Cover. Classes with a code, and the edges
  between them, are the CORINE nomenclature's. The placement of the 17 labels is model-labelled. This is not
  the MAPLE paper's own file, which has 35 classes.
classes:
  Artificial surfaces: {code: "1"}
  Urban fabric: {parents: [Artificial surfaces], code: "1.1"}
  buildings: {parents: [Urban fabric], aliases: [building]}
  mobile-home: {parents: [Urban fabric], aliases: [mobile home, mobile homes]}
  "Industrial, commercial and transport units": {parents: [Artificial surfaces], code: "1.2"}
  Industrial or commercial units: {parents: ["Industrial, commercial and transport units"], code: "1.2.1"}
  tanks: {parents: [Industrial or commercial units], aliases: [storage tanks, tank]}
  Road and rail networks and associated land: {parents: ["Industrial, commercial and transport units"], code: "1.2.2"}
  cars: {parents: [Road and rail networks and associated land], aliases: [car]}
  pavement: {parents: [Road and rail networks and associated land]}
  Port areas: {parents: ["Industrial, commercial and transport units"], code: "1.2.3"}
  dock: {parents: [Port areas], aliases: [docks]}
  ship: {parents: [Port areas], aliases: [ships]}
  Airports: {parents: ["Industrial, commercial and transport units"], code: "1.2.4"}
  airplane: {parents: [Airports], aliases: [airplanes]}
  "Artificial, non-agricultural vegetated areas": {parents: [Artificial surfaces], code: "1.4"}
  Sport and leisure facilities: {parents: ["Artificial, non-agricultural vegetated areas"], code: "1.4.2"}
  court: {parents: [Sport and leisure facilities], aliases: [courts]}
  Agricultural areas: {code: "2"}
  Arable land: {parents: [Agricultural areas], code: "2.1"}
  field: {parents: [Arable land], aliases: [fields]}
  Forest and semi natural areas: {code: "3"}
  Forests: {parents: [Forest and semi natural areas], code: "3.1"}
  trees: {parents: [Forests], aliases: [tree]}
  Scrub and/or herbaceous vegetation associations: {parents: [Forest and semi natural areas], code: "3.2"}
  chaparral: {parents: [Scrub and/or herbaceous vegetation associations]}
  grass: {parents: [Scrub and/or herbaceous vegetation associations]}
  Open spaces with little or no vegetation: {parents: [Forest and semi natural areas], code: "3.3"}
  bare-soil: {parents: [Open spaces with little or no vegetation], aliases: [bare soil]}
  sand: {parents: [Open spaces with little or no vegetation]}
  Water bodies: {code: "5"}
  Inland waters: {parents: [Water bodies], code: "5.1"}
  water: {parents: [Inland waters]}
  Marine waters: {parents: [Water bodies], code: "5.2"}
  sea: {parents: [Marine waters]}
