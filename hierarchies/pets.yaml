format: hmlc-hierarchy
version: 1
name: pets
source: >-
  The 37 breeds of the Oxford-IIIT Pet data set (Parkhi et al., Cats and Dogs, 2012) under their species.
  Names and edges are all the data set's; no placement is model-made. This is not the MAPLE paper's own
  file, though it has the same shape.
classes:
  cat: {}
  Abyssinian: {parents: [cat]}
  Bengal: {parents: [cat]}
  Birman: {parents: [cat]}
  Bombay: {parents: [cat]}
  British_Shorthair: {parents: [cat]}
  Egyptian_Mau: {parents: [cat]}
  Maine_Coon: {parents: [cat]}
  Persian: {parents: [cat]}
  Ragdoll: {parents: [cat]}
  Russian_Blue: {parents: [cat]}
  Siamese: {parents: [cat]}
  Sphynx: {parents: [cat]}
  dog: {}
  american_bulldog: {parents: [dog]}
  american_pit_bull_terrier: {parents: [dog]}
  basset_hound: {parents: [dog]}
  beagle: {parents: [dog]}
  boxer: {parents: [dog]}
  chihuahua: {parents: [dog]}
  english_cocker_spaniel: {parents: [dog]}
  english_setter: {parents: [dog]}
  german_shorthaired: {parents: [dog]}
  great_pyrenees: {parents: [dog]}
  havanese: {parents: [dog]}
  japanese_chin: {parents: [dog]}
  keeshond: {parents: [dog]}
  leonberger: {parents: [dog]}
  miniature_pinscher: {parents: [dog]}
  newfoundland: {parents: [dog]}
  pomeranian: {parents: [dog]}
  pug: {parents: [dog]}
  saint_bernard: {parents: [dog]}
  samoyed: {parents: [dog]}
  scottish_terrier: {parents: [dog]}
  shiba_inu: {parents: [dog]}
  staffordshire_bull_terrier: {parents: [dog]}
  wheaten_terrier: {parents: [dog]}
  yorkshire_terrier: {parents: [dog]}
