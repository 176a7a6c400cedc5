format: hmlc-hierarchy
version: 1
name: bigearthnet
source: >-
  The 43 labels of BigEarthNet, spelled as the data set spells them. They are CORINE Land Cover's third
  level, less Glaciers and perpetual snow, and all codes and edges are that standard's; no placement is
  model-made. CORINE uses Pastures and Water bodies at two levels; the upper class of each has its code
  added to its name. It is not a file of the BigEarthNet, ML-MG or MAPLE papers, and not the 19-label
  nomenclature.
classes:
  Artificial surfaces: {code: "1"}
  Urban fabric: {parents: [Artificial surfaces], aliases: ["11"], code: "1.1"}
  Continuous urban fabric: {parents: [Urban fabric], aliases: ["111"], code: "1.1.1"}
  Discontinuous urban fabric: {parents: [Urban fabric], aliases: ["112"], code: "1.1.2"}
  "Industrial, commercial and transport units": {parents: [Artificial surfaces], aliases: ["12"], code: "1.2"}
  Industrial or commercial units: {parents: ["Industrial, commercial and transport units"], aliases: ["121"], code: "1.2.1"}
  Road and rail networks and associated land: {parents: ["Industrial, commercial and transport units"], aliases: ["122"], code: "1.2.2"}
  Port areas: {parents: ["Industrial, commercial and transport units"], aliases: ["123"], code: "1.2.3"}
  Airports: {parents: ["Industrial, commercial and transport units"], aliases: ["124"], code: "1.2.4"}
  "Mine, dump and construction sites": {parents: [Artificial surfaces], aliases: ["13"], code: "1.3"}
  Mineral extraction sites: {parents: ["Mine, dump and construction sites"], aliases: ["131"], code: "1.3.1"}
  Dump sites: {parents: ["Mine, dump and construction sites"], aliases: ["132"], code: "1.3.2"}
  Construction sites: {parents: ["Mine, dump and construction sites"], aliases: ["133"], code: "1.3.3"}
  "Artificial, non-agricultural vegetated areas": {parents: [Artificial surfaces], aliases: ["14"], code: "1.4"}
  Green urban areas: {parents: ["Artificial, non-agricultural vegetated areas"], aliases: ["141"], code: "1.4.1"}
  Sport and leisure facilities: {parents: ["Artificial, non-agricultural vegetated areas"], aliases: ["142"], code: "1.4.2"}
  Agricultural areas: {code: "2"}
  Arable land: {parents: [Agricultural areas], aliases: ["21"], code: "2.1"}
  Non-irrigated arable land: {parents: [Arable land], aliases: ["211"], code: "2.1.1"}
  Permanently irrigated land: {parents: [Arable land], aliases: ["212"], code: "2.1.2"}
  Rice fields: {parents: [Arable land], aliases: ["213"], code: "2.1.3"}
  Permanent crops: {parents: [Agricultural areas], aliases: ["22"], code: "2.2"}
  Vineyards: {parents: [Permanent crops], aliases: ["221"], code: "2.2.1"}
  Fruit trees and berry plantations: {parents: [Permanent crops], aliases: ["222"], code: "2.2.2"}
  Olive groves: {parents: [Permanent crops], aliases: ["223"], code: "2.2.3"}
  Pastures (2.3): {parents: [Agricultural areas], aliases: ["23"], code: "2.3"}
  Pastures: {parents: [Pastures (2.3)], aliases: ["231"], code: "2.3.1"}
  Heterogeneous agricultural areas: {parents: [Agricultural areas], aliases: ["24"], code: "2.4"}
  Annual crops associated with permanent crops: {parents: [Heterogeneous agricultural areas], aliases: ["241"], code: "2.4.1"}
  Complex cultivation patterns: {parents: [Heterogeneous agricultural areas], aliases: ["242"], code: "2.4.2"}
  "Land principally occupied by agriculture, with significant areas of natural vegetation": {parents: [Heterogeneous agricultural areas], aliases: ["243"], code: "2.4.3"}
  Agro-forestry areas: {parents: [Heterogeneous agricultural areas], aliases: ["244"], code: "2.4.4"}
  Forest and semi natural areas: {code: "3"}
  Forests: {parents: [Forest and semi natural areas], aliases: ["31"], code: "3.1"}
  Broad-leaved forest: {parents: [Forests], aliases: ["311"], code: "3.1.1"}
  Coniferous forest: {parents: [Forests], aliases: ["312"], code: "3.1.2"}
  Mixed forest: {parents: [Forests], aliases: ["313"], code: "3.1.3"}
  Scrub and/or herbaceous vegetation associations: {parents: [Forest and semi natural areas], aliases: ["32"], code: "3.2"}
  Natural grassland: {parents: [Scrub and/or herbaceous vegetation associations], aliases: ["321", Natural grasslands], code: "3.2.1"}
  Moors and heathland: {parents: [Scrub and/or herbaceous vegetation associations], aliases: ["322"], code: "3.2.2"}
  Sclerophyllous vegetation: {parents: [Scrub and/or herbaceous vegetation associations], aliases: ["323"], code: "3.2.3"}
  Transitional woodland/shrub: {parents: [Scrub and/or herbaceous vegetation associations], aliases: ["324", Transitional woodland-shrub], code: "3.2.4"}
  Open spaces with little or no vegetation: {parents: [Forest and semi natural areas], aliases: ["33"], code: "3.3"}
  "Beaches, dunes, sands": {parents: [Open spaces with little or no vegetation], aliases: ["331"], code: "3.3.1"}
  Bare rock: {parents: [Open spaces with little or no vegetation], aliases: ["332", Bare rocks], code: "3.3.2"}
  Sparsely vegetated areas: {parents: [Open spaces with little or no vegetation], aliases: ["333"], code: "3.3.3"}
  Burnt areas: {parents: [Open spaces with little or no vegetation], aliases: ["334"], code: "3.3.4"}
  Wetlands: {code: "4"}
  Inland wetlands: {parents: [Wetlands], aliases: ["41"], code: "4.1"}
  Inland marshes: {parents: [Inland wetlands], aliases: ["411"], code: "4.1.1"}
  Peatbogs: {parents: [Inland wetlands], aliases: ["412", Peat bogs], code: "4.1.2"}
  Maritime wetlands: {parents: [Wetlands], aliases: ["42"], code: "4.2"}
  Salt marshes: {parents: [Maritime wetlands], aliases: ["421"], code: "4.2.1"}
  Salines: {parents: [Maritime wetlands], aliases: ["422"], code: "4.2.2"}
  Intertidal flats: {parents: [Maritime wetlands], aliases: ["423"], code: "4.2.3"}
  Water bodies (5): {code: "5"}
  Inland waters: {parents: [Water bodies (5)], aliases: ["51"], code: "5.1"}
  Water courses: {parents: [Inland waters], aliases: ["511"], code: "5.1.1"}
  Water bodies: {parents: [Inland waters], aliases: ["512"], code: "5.1.2"}
  Marine waters: {parents: [Water bodies (5)], aliases: ["52"], code: "5.2"}
  Coastal lagoons: {parents: [Marine waters], aliases: ["521"], code: "5.2.1"}
  Estuaries: {parents: [Marine waters], aliases: ["522"], code: "5.2.2"}
  Sea and ocean: {parents: [Marine waters], aliases: ["523"], code: "5.2.3"}
