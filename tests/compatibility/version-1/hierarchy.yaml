format: hmlc-hierarchy
version: 1
classes:
  warm: {}
  cool: {}
  red: {parents: [warm]}
  yellow: {parents: [warm]}
  blue: {parents: [cool]}
  green: {parents: [cool], part_of: [yellow], code: "1.10", aliases: [verdant]}
