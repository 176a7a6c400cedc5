format: hmlc-hierarchy
version: 1
name: hpa
source: >-
  The 28 labels of the Human Protein Atlas Image Classification data set, in six groups by place in the
  cell. The groups and every placement are model-labelled and follow no standard. No clinician or cell
  biologist has checked it. This is not the MAPLE paper's own file, though it has the same number of classes
  at each level.
classes:
  Nucleus: {}
  Nucleoplasm: {parents: [Nucleus]}
  Nuclear membrane: {parents: [Nucleus]}
  Nucleoli: {parents: [Nucleus]}
  Nucleoli fibrillar center: {parents: [Nucleus]}
  Nuclear speckles: {parents: [Nucleus]}
  Nuclear bodies: {parents: [Nucleus]}
  Cytoskeleton: {}
  Intermediate filaments: {parents: [Cytoskeleton]}
  Actin filaments: {parents: [Cytoskeleton]}
  Focal adhesion sites: {parents: [Cytoskeleton]}
  Microtubules: {parents: [Cytoskeleton]}
  Microtubule ends: {parents: [Cytoskeleton]}
  Cell division apparatus: {}
  Cytokinetic bridge: {parents: [Cell division apparatus]}
  Mitotic spindle: {parents: [Cell division apparatus]}
  Microtubule organizing center: {parents: [Cell division apparatus]}
  Centrosome: {parents: [Cell division apparatus]}
  Organelles: {}
  Endoplasmic reticulum: {parents: [Organelles]}
  Golgi apparatus: {parents: [Organelles]}
  Peroxisomes: {parents: [Organelles]}
  Endosomes: {parents: [Organelles]}
  Lysosomes: {parents: [Organelles]}
  Lipid droplets: {parents: [Organelles]}
  Mitochondria: {parents: [Organelles]}
  Cell periphery: {}
  Plasma membrane: {parents: [Cell periphery]}
  Cell junctions: {parents: [Cell periphery]}
  Cytosol and its inclusions: {}
  Aggresome: {parents: [Cytosol and its inclusions]}
  Cytosol: {parents: [Cytosol and its inclusions]}
  Cytoplasmic bodies: {parents: [Cytosol and its inclusions]}
  Rods & rings: {parents: [Cytosol and its inclusions], aliases: [Rods and rings]}
