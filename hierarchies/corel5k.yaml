format: hmlc-hierarchy
version: 1
name: corel5k
source: >-
  The 260 tags of Corel5k (Duygulu et al., 2002), linked by the is-a and part-of relations of WordNet 3.0
  (Princeton University). hmlc build-hierarchy chose the senses, except 39 model-labelled corrections. This
  is not the ML-MG paper's own file: its edges differ, so results on it are not comparable with that
  paper's.
classes:
  city: {wordnet: city.n.01}
  mountain: {wordnet: mountain.n.01}
  sky: {wordnet: sky.n.01}
  sun: {wordnet: sun.n.01}
  water: {wordnet: body_of_water.n.01}
  clouds: {part_of: [sky], wordnet: cloud.n.02}
  tree: {parents: [plants], wordnet: tree.n.01}
  lake: {parents: [water], wordnet: lake.n.01}
  sea: {parents: [water], wordnet: sea.n.01}
  beach: {part_of: [shore], wordnet: beach.n.01}
  boats: {parents: [crafts], wordnet: boat.n.01}
  people: {wordnet: person.n.01}
  branch: {parents: [stems], wordnet: branch.n.02}
  leaf: {part_of: [plants], wordnet: leaf.n.01}
  grass: {parents: [plants], wordnet: grass.n.01}
  palm: {parents: [tree], wordnet: palm.n.03}
  horizon: {wordnet: horizon.n.01}
  hills: {wordnet: hill.n.01}
  waves: {wordnet: wave.n.01}
  birds: {wordnet: bird.n.01}
  land: {wordnet: land.n.04}
  bridge: {wordnet: bridge.n.01}
  ships: {parents: [crafts], wordnet: ship.n.01}
  buildings: {wordnet: building.n.01}
  fence: {wordnet: fence.n.01}
  island: {parents: [ground, land], wordnet: island.n.01}
  peaks: {wordnet: peak.n.04}
  jet: {parents: [plane], wordnet: jet.n.01}
  plane: {parents: [crafts], wordnet: airplane.n.01}
  runway: {wordnet: runway.n.04}
  basket: {wordnet: basket.n.01}
  flight: {wordnet: flight.n.02}
  flag: {parents: [decoration], wordnet: flag.n.01}
  prop: {wordnet: airplane_propeller.n.01}
  f-16: {parents: [plane], wordnet: fighter.n.02}
  tails: {wordnet: tail.n.01}
  smoke: {wordnet: smoke.n.01}
  formation: {wordnet: formation.n.01}
  bear: {wordnet: bear.n.01}
  polar: {parents: [bear], wordnet: ice_bear.n.01}
  snow: {wordnet: snow.n.02}
  tundra: {parents: [ground, land], wordnet: tundra.n.01}
  ice: {parents: [crystals], wordnet: ice.n.01}
  head: {wordnet: head.n.01}
  black: {wordnet: none}
  reflection: {wordnet: reflection.n.02}
  ground: {wordnet: land.n.04}
  forest: {parents: [vegetation], wordnet: forest.n.01}
  river: {parents: [water], wordnet: river.n.01}
  field: {wordnet: field.n.01}
  flowers: {parents: [plants], wordnet: flower.n.01}
  meadow: {wordnet: hayfield.n.01}
  rocks: {wordnet: rock.n.01}
  hillside: {parents: [slope], part_of: [hills], wordnet: hillside.n.01}
  shrubs: {parents: [plants], wordnet: shrub.n.01}
  close-up: {wordnet: closeup.n.01}
  grizzly: {parents: [bear], wordnet: grizzly.n.01}
  cubs: {wordnet: cub.n.03}
  log: {parents: [wood], wordnet: log.n.01}
  hut: {wordnet: hovel.n.01}
  sunset: {wordnet: sunset.n.02}
  display: {wordnet: display.n.03}
  plants: {wordnet: plant.n.02}
  pool: {wordnet: pool.n.01}
  coral: {wordnet: coral.n.04}
  fan: {parents: [coral], wordnet: sea_fan.n.01}
  anemone: {wordnet: sea_anemone.n.01}
  fish: {wordnet: fish.n.01}
  ocean: {parents: [water], wordnet: ocean.n.01}
  sunrise: {wordnet: sunrise.n.02}
  face: {part_of: [head], wordnet: face.n.01}
  sand: {wordnet: sand.n.01}
  farms: {wordnet: farm.n.01}
  reefs: {wordnet: reef.n.01}
  vegetation: {wordnet: vegetation.n.01}
  house: {parents: [buildings], wordnet: house.n.01}
  village: {wordnet: village.n.02}
  path: {wordnet: path.n.02}
  wood: {wordnet: wood.n.01}
  dress: {wordnet: dress.n.01}
  coast: {parents: [shore], wordnet: seashore.n.01}
  cat: {wordnet: feline.n.01}
  tiger: {parents: [cat], wordnet: tiger.n.02}
  bengal: {wordnet: none}
  fox: {wordnet: fox.n.01}
  kit: {wordnet: kit.n.03}
  shadows: {wordnet: shadow.n.01}
  bush: {parents: [plants], wordnet: shrub.n.01}
  den: {wordnet: lair.n.01}
  coyote: {wordnet: coyote.n.01}
  light: {wordnet: light.n.01}
  arctic: {wordnet: arctic.n.01}
  shore: {wordnet: shore.n.01}
  town: {wordnet: town.n.01}
  road: {wordnet: road.n.01}
  harbor: {wordnet: seaport.n.01}
  windmills: {wordnet: windmill.n.01}
  restaurant: {parents: [buildings], wordnet: restaurant.n.01}
  wall: {part_of: [buildings], wordnet: wall.n.01}
  skyline: {wordnet: skyline.n.01}
  window: {part_of: [buildings], wordnet: window.n.01}
  clothes: {wordnet: apparel.n.01}
  shops: {wordnet: shop.n.01}
  street: {parents: [road], wordnet: street.n.01}
  cafe: {parents: [restaurant], wordnet: cafe.n.01}
  tables: {wordnet: table.n.02}
  nets: {wordnet: net.n.06}
  crafts: {parents: [vehicle], wordnet: craft.n.02}
  roofs: {part_of: [buildings], wordnet: roof.n.01}
  ruins: {parents: [buildings], wordnet: ruin.n.02}
  stone: {wordnet: stone.n.02}
  cars: {parents: [vehicle], wordnet: car.n.01}
  castle: {wordnet: castle.n.02}
  courtyard: {part_of: [buildings], wordnet: court.n.10}
  statue: {parents: [sculpture], wordnet: statue.n.01}
  stairs: {part_of: [buildings], wordnet: stairs.n.01}
  costume: {wordnet: costume.n.01}
  sign: {wordnet: signboard.n.01}
  palace: {parents: [house], wordnet: palace.n.01}
  sheep: {wordnet: sheep.n.01}
  valley: {wordnet: valley.n.01}
  balcony: {wordnet: balcony.n.02}
  post: {wordnet: post.n.04}
  gate: {wordnet: gate.n.01}
  plaza: {wordnet: plaza.n.01}
  festival: {wordnet: festival.n.01}
  temple: {parents: [buildings], wordnet: temple.n.01}
  sculpture: {parents: [art], wordnet: sculpture.n.01}
  museum: {wordnet: museum.n.01}
  hotel: {parents: [buildings], wordnet: hotel.n.01}
  art: {wordnet: art.n.01}
  fountain: {wordnet: fountain.n.01}
  market: {wordnet: marketplace.n.02}
  door: {part_of: [doorway], wordnet: door.n.01}
  garden: {wordnet: garden.n.01}
  butterfly: {wordnet: butterfly.n.01}
  lion: {parents: [cat], wordnet: lion.n.01}
  cave: {wordnet: cave.n.01}
  crab: {wordnet: crab.n.01}
  buddha: {wordnet: none}
  decoration: {wordnet: decoration.n.01}
  monastery: {parents: [house], wordnet: monastery.n.01}
  landscape: {wordnet: landscape.n.01}
  detail: {wordnet: detail.n.01}
  sails: {wordnet: sail.n.01}
  food: {wordnet: food.n.01}
  entrance: {wordnet: entrance.n.01}
  fruit: {part_of: [plants], wordnet: fruit.n.01}
  night: {wordnet: night.n.01}
  cow: {wordnet: cow.n.01}
  church: {parents: [buildings], wordnet: church.n.02}
  park: {wordnet: park.n.01}
  barn: {parents: [buildings], wordnet: barn.n.01}
  arch: {parents: [entrance], part_of: [wall], wordnet: arch.n.03}
  hats: {wordnet: hat.n.01}
  cathedral: {parents: [church], wordnet: cathedral.n.01}
  ceremony: {wordnet: ceremony.n.01}
  glass: {wordnet: glass.n.01}
  pillar: {wordnet: column.n.06}
  monument: {wordnet: memorial.n.03}
  vines: {parents: [plants], wordnet: vine.n.01}
  cottage: {parents: [house], wordnet: bungalow.n.01}
  lawn: {parents: [field], wordnet: lawn.n.01}
  tower: {wordnet: tower.n.01}
  tulip: {parents: [plants], wordnet: tulip.n.01}
  canal: {wordnet: canal.n.03}
  dock: {wordnet: pier.n.01}
  horses: {wordnet: horse.n.01}
  petals: {parents: [leaf], part_of: [blooms], wordnet: petal.n.01}
  column: {wordnet: column.n.07}
  elephant: {wordnet: elephant.n.01}
  monks: {parents: [people], wordnet: monk.n.01}
  interior: {wordnet: inside.n.01}
  vendor: {parents: [people], wordnet: seller.n.01}
  silhouette: {wordnet: silhouette.n.01}
  architecture: {parents: [buildings], wordnet: architecture.n.01}
  athlete: {parents: [people], wordnet: athlete.n.01}
  sidewalk: {parents: [path], wordnet: sidewalk.n.01}
  store: {wordnet: shop.n.01}
  relief: {parents: [sculpture], wordnet: relief.n.10}
  frost: {parents: [ice], wordnet: frost.n.01}
  frozen: {}
  crystals: {wordnet: crystal.n.01}
  needles: {parents: [leaf], wordnet: acerate_leaf.n.01}
  mist: {wordnet: mist.n.01}
  doorway: {parents: [entrance], part_of: [wall], wordnet: doorway.n.01}
  vineyard: {parents: [farms], wordnet: vineyard.n.01}
  pots: {wordnet: pot.n.01}
  terrace: {wordnet: patio.n.01}
  bulls: {wordnet: bull.n.11}
  albatross: {parents: [birds], wordnet: albatross.n.02}
  booby: {parents: [birds], wordnet: booby.n.02}
  nest: {wordnet: nest.n.01}
  iguana: {parents: [lizard], wordnet: common_iguana.n.01}
  lizard: {parents: [reptile], wordnet: lizard.n.01}
  marine: {wordnet: none}
  deer: {wordnet: deer.n.01}
  white-tailed: {parents: [deer], wordnet: virginia_deer.n.01}
  horns: {wordnet: horn.n.02}
  slope: {wordnet: slope.n.01}
  mule: {parents: [deer], wordnet: mule_deer.n.01}
  antlers: {parents: [horns], part_of: [deer], wordnet: antler.n.01}
  elk: {parents: [deer], wordnet: elk.n.01}
  caribou: {parents: [deer], wordnet: caribou.n.01}
  herd: {wordnet: herd.n.01}
  moose: {parents: [deer], wordnet: elk.n.01}
  mare: {parents: [horses], wordnet: mare.n.01}
  foals: {wordnet: foal.n.01}
  orchid: {parents: [flowers], wordnet: orchid.n.01}
  stems: {part_of: [plants], wordnet: stalk.n.02}
  blooms: {part_of: [plants], wordnet: flower.n.02}
  cactus: {parents: [plants], wordnet: cactus.n.01}
  giraffe: {wordnet: giraffe.n.01}
  zebra: {wordnet: zebra.n.01}
  tusks: {part_of: [elephant], wordnet: tusk.n.02}
  train: {wordnet: train.n.01}
  desert: {wordnet: desert.n.01}
  dunes: {wordnet: dune.n.01}
  canyon: {parents: [valley], wordnet: canyon.n.01}
  lighthouse: {parents: [tower], wordnet: beacon.n.03}
  swimmers: {parents: [athlete], wordnet: swimmer.n.01}
  pyramid: {parents: [monument], wordnet: pyramid.n.03}
  mosque: {parents: [buildings], wordnet: mosque.n.01}
  sphinx: {parents: [statue], wordnet: sphinx.n.03}
  truck: {parents: [vehicle], wordnet: truck.n.01}
  fly: {wordnet: fly.n.01}
  trunk: {wordnet: none}
  baby: {parents: [people], wordnet: baby.n.01}
  lynx: {parents: [cat], wordnet: lynx.n.02}
  rodent: {wordnet: rodent.n.01}
  squirrel: {parents: [rodent], wordnet: squirrel.n.01}
  goat: {wordnet: mountain_goat.n.01}
  marsh: {wordnet: marsh.n.01}
  porcupine: {parents: [rodent], wordnet: porcupine.n.01}
  whales: {wordnet: whale.n.02}
  tracks: {wordnet: track.n.03}
  locomotive: {parents: [vehicle], wordnet: locomotive.n.01}
  railroad: {parents: [tracks], wordnet: railroad_track.n.01}
  vehicle: {wordnet: vehicle.n.01}
  man: {parents: [people], wordnet: man.n.01}
  woman: {parents: [people], wordnet: woman.n.01}
  girl: {parents: [woman], wordnet: girl.n.01}
  indian: {wordnet: none}
  dance: {parents: [art], wordnet: dance.n.01}
  african: {parents: [people], wordnet: african.n.01}
  buddhist: {parents: [people], wordnet: buddhist.n.01}
  outside: {wordnet: outside.n.01}
  formula: {wordnet: none}
  turn: {wordnet: bend.n.01}
  prototype: {wordnet: prototype.n.01}
  scotland: {wordnet: scotland.n.01}
  antelope: {wordnet: antelope.n.01}
  calf: {wordnet: calf.n.01}
  reptile: {wordnet: reptile.n.01}
  snake: {parents: [reptile], wordnet: snake.n.01}
  cougar: {parents: [cat], wordnet: cougar.n.01}
  oahu: {parents: [island], wordnet: oahu.n.01}
  kauai: {parents: [island], wordnet: kauai.n.01}
  maui: {parents: [island], wordnet: maui.n.01}
  hawaii: {wordnet: hawaii.n.01}
