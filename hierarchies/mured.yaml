format: hmlc-hierarchy
version: 1
name: mured
source: >-
  The 20 labels of MuReD. Classes with a code, their titles and the edges between them are WHO ICD-10's
  (2019). The placement of the labels is model-labelled; MH, OTHER and NORMAL have no one place in ICD-10
  and stand alone. No clinician has checked it, and it is not for clinical use. This is not the MAPLE
  paper's own file, which has 34 classes.
classes:
  Disorders of choroid and retina: {code: H30-H36}
  Chorioretinal inflammation: {parents: [Disorders of choroid and retina], code: H30}
  RS: {parents: [Chorioretinal inflammation], aliases: [Retinitis], description: Retinitis}
  CRS: {parents: [Chorioretinal inflammation], aliases: [Chorioretinitis], description: Chorioretinitis}
  Other disorders of choroid: {parents: [Disorders of choroid and retina], code: H31}
  LS: {parents: [Other disorders of choroid], aliases: [Laser Scars], description: Laser Scars}
  Retinal vascular occlusions: {parents: [Disorders of choroid and retina], code: H34}
  BRVO: {parents: [Retinal vascular occlusions], aliases: [Branch Retinal Vein Occlusion], description: Branch Retinal Vein Occlusion}
  CRVO: {parents: [Retinal vascular occlusions], aliases: [Central Retinal Vein Occlusion], description: Central Retinal Vein Occlusion}
  Other retinal disorders: {parents: [Disorders of choroid and retina], code: H35}
  Background retinopathy and retinal vascular changes: {parents: [Other retinal disorders], code: H35.0}
  HTR: {parents: [Background retinopathy and retinal vascular changes], aliases: [Hypertensive Retinopathy], description: Hypertensive Retinopathy}
  ASR: {parents: [Background retinopathy and retinal vascular changes], aliases: [Arteriosclerotic Retinopathy], description: Arteriosclerotic Retinopathy}
  Degeneration of macula and posterior pole: {parents: [Other retinal disorders], code: H35.3}
  ARMD: {parents: [Degeneration of macula and posterior pole], aliases: [Age-Related Macular Degeneration], description: Age-Related Macular Degeneration}
  DN: {parents: [Degeneration of macula and posterior pole], aliases: [Drusen], description: Drusen}
  Separation of retinal layers: {parents: [Other retinal disorders], code: H35.7}
  CSR: {parents: [Separation of retinal layers], aliases: [Central Serous Retinopathy], description: Central Serous Retinopathy}
  CNV: {parents: [Other retinal disorders], aliases: [Choroidal Neovascularization], description: Choroidal Neovascularization}
  Retinal disorders in diseases classified elsewhere: {parents: [Disorders of choroid and retina], code: H36}
  DR: {parents: [Retinal disorders in diseases classified elsewhere], aliases: [Diabetic Retinopathy], description: Diabetic Retinopathy}
  TSLN: {parents: [Disorders of choroid and retina], aliases: [Tessellation], description: Tessellation}
  Disorders of optic nerve and visual pathways: {code: H46-H48}
  "Other disorders of optic [2nd] nerve and visual pathways": {parents: [Disorders of optic nerve and visual pathways], code: H47}
  ODC: {parents: ["Other disorders of optic [2nd] nerve and visual pathways"], aliases: [Optic Disc Cupping], description: Optic Disc Cupping}
  ODP: {parents: ["Other disorders of optic [2nd] nerve and visual pathways"], aliases: [Optic Disc Pallor], description: Optic Disc Pallor}
  ODE: {parents: ["Other disorders of optic [2nd] nerve and visual pathways"], aliases: [Optic Disc Edema], description: Optic Disc Edema}
  "Disorders of ocular muscles, binocular movement, accommodation and refraction": {code: H49-H52}
  Disorders of refraction and accommodation: {parents: ["Disorders of ocular muscles, binocular movement, accommodation and refraction"], code: H52}
  MYA: {parents: [Disorders of refraction and accommodation], aliases: [Myopia], description: Myopia}
  MH: {aliases: [Media Haze], description: Media Haze}
  OTHER: {aliases: [Other Diseases], description: Other Diseases}
  NORMAL: {aliases: [Normal Retina], description: Normal Retina}
