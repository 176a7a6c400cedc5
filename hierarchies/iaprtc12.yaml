format: hmlc-hierarchy
version: 1
name: iaprtc12
source: >-
  The 291 tags of IAPR TC-12 (Grubinger et al., 2006), linked by the is-a and part-of relations of WordNet
  3.0 (Princeton University). hmlc build-hierarchy chose the senses, except 46 model-labelled corrections.
  This is not the ML-MG paper's own file: its edges differ, so results on it are not comparable with that
  paper's.
classes:
  adult: {parents: [people, person], wordnet: adult.n.01}
  airplane: {wordnet: airplane.n.01}
  airport: {wordnet: airport.n.01}
  anorak: {parents: [jacket], wordnet: parka.n.01}
  area: {wordnet: area.n.01}
  back: {part_of: [body], wordnet: back.n.01}
  backpack: {parents: [bag], wordnet: backpack.n.01}
  bag: {wordnet: bag.n.01}
  balcony: {wordnet: balcony.n.02}
  bank: {parents: [slope], wordnet: bank.n.01}
  bar: {parents: [room], wordnet: barroom.n.01}
  base: {wordnet: foundation.n.03}
  bay: {part_of: [sea], wordnet: bay.n.01}
  beach: {part_of: [shore], wordnet: beach.n.01}
  bed: {wordnet: bed.n.01}
  bedcover: {wordnet: bedspread.n.01}
  bedside: {parents: [side], wordnet: bedside.n.01}
  bell: {wordnet: bell.n.01}
  bench: {parents: [seat], wordnet: bench.n.01}
  bicycle: {wordnet: bicycle.n.01}
  bike: {wordnet: bicycle.n.01}
  bird: {wordnet: bird.n.01}
  bit: {wordnet: bit.n.02}
  blanket: {wordnet: blanket.n.01}
  bloom: {part_of: [plant], wordnet: flower.n.02}
  board: {wordnet: board.n.02}
  boat: {wordnet: boat.n.01}
  body: {wordnet: body.n.01}
  bone: {wordnet: bone.n.01}
  bottle: {wordnet: bottle.n.01}
  boy: {parents: [people, person], wordnet: male_child.n.01}
  branch: {part_of: [plant], wordnet: branch.n.02}
  brick: {wordnet: brick.n.01}
  bridge: {wordnet: bridge.n.01}
  building: {wordnet: building.n.01}
  bus: {wordnet: bus.n.01}
  bush: {parents: [plant], wordnet: shrub.n.01}
  cactus: {parents: [plant], wordnet: cactus.n.01}
  camera: {wordnet: camera.n.01}
  canyon: {parents: [ravine], wordnet: canyon.n.01}
  cap: {wordnet: cap.n.01}
  cape: {parents: [ground], wordnet: cape.n.01}
  car: {wordnet: car.n.01}
  carpet: {wordnet: rug.n.01}
  cathedral: {parents: [church], wordnet: cathedral.n.01}
  ceiling: {part_of: [room], wordnet: ceiling.n.01}
  centre: {wordnet: none}
  chair: {parents: [seat], wordnet: chair.n.01}
  child: {parents: [people, person], wordnet: child.n.01}
  church: {parents: [building], wordnet: church.n.02}
  city: {wordnet: city.n.01}
  classroom: {parents: [room], wordnet: classroom.n.01}
  cliff: {parents: [formation], wordnet: cliff.n.01}
  clock: {wordnet: clock.n.01}
  cloth: {wordnet: fabric.n.01}
  clothes: {wordnet: apparel.n.01}
  cloud: {part_of: [sky], wordnet: cloud.n.02}
  coast: {parents: [shore], wordnet: seashore.n.01}
  cobblestone: {parents: [stone], wordnet: cobble.n.01}
  column: {wordnet: column.n.07}
  condor: {parents: [bird], wordnet: condor.n.01}
  corner: {parents: [area], wordnet: corner.n.01}
  corridor: {wordnet: corridor.n.01}
  couch: {parents: [seat], wordnet: sofa.n.01}
  country: {wordnet: country.n.02}
  couple: {wordnet: couple.n.01}
  court: {part_of: [stadium], wordnet: court.n.04}
  courtyard: {part_of: [building], wordnet: court.n.10}
  creek: {parents: [water], wordnet: brook.n.01}
  cross: {wordnet: cross.n.01}
  cup: {part_of: [table], wordnet: cup.n.01}
  curtain: {wordnet: curtain.n.01}
  cycling: {wordnet: cycling.n.01}
  cyclist: {parents: [people, person], wordnet: cyclist.n.01}
  deck: {part_of: [ship], wordnet: deck.n.01}
  desert: {wordnet: desert.n.01}
  desk: {parents: [table], wordnet: desk.n.01}
  dirt: {wordnet: soil.n.02}
  dog: {wordnet: dog.n.01}
  dome: {parents: [roof], wordnet: dome.n.04}
  door: {part_of: [wall], wordnet: door.n.01}
  dress: {wordnet: dress.n.01}
  dune: {parents: [ridge], wordnet: dune.n.01}
  edge: {wordnet: edge.n.01}
  embankment: {wordnet: embankment.n.01}
  entrance: {wordnet: entrance.n.01}
  face: {part_of: [head], wordnet: face.n.01}
  fence: {wordnet: fence.n.01}
  fern: {parents: [plant], wordnet: fern.n.01}
  field: {wordnet: field.n.01}
  fjord: {parents: [water], wordnet: fjord.n.01}
  flag: {parents: [ornament], wordnet: flag.n.01}
  flagpole: {wordnet: flagpole.n.02}
  floor: {part_of: [room], wordnet: floor.n.01}
  flower: {parents: [plant], wordnet: flower.n.01}
  fog: {wordnet: fog.n.01}
  footpath: {parents: [path], wordnet: pathway.n.02}
  forest: {parents: [vegetation], wordnet: forest.n.01}
  formation: {wordnet: geological_formation.n.01}
  fountain: {wordnet: fountain.n.01}
  frame: {wordnet: frame.n.10}
  front: {wordnet: front.n.01}
  fruit: {part_of: [plant], wordnet: fruit.n.01}
  garden: {wordnet: garden.n.01}
  gate: {wordnet: gate.n.01}
  giant: {wordnet: none}
  girl: {parents: [woman], wordnet: girl.n.01}
  glacier: {parents: [formation], wordnet: glacier.n.01}
  glass: {wordnet: glass.n.02}
  grandstand: {parents: [stand], wordnet: grandstand.n.02}
  grass: {parents: [plant], wordnet: grass.n.01}
  grave: {wordnet: grave.n.02}
  gravel: {wordnet: gravel.n.01}
  green: {wordnet: green.n.01}
  grey: {wordnet: gray.n.01}
  ground: {wordnet: land.n.04}
  group: {wordnet: none}
  hair: {wordnet: hair.n.01}
  hall: {parents: [room], wordnet: hall.n.03}
  hammock: {parents: [bed], wordnet: hammock.n.02}
  hand: {part_of: [body], wordnet: hand.n.01}
  harbour: {parents: [port], wordnet: seaport.n.01}
  hat: {wordnet: hat.n.01}
  head: {part_of: [body], wordnet: head.n.01}
  hedge: {parents: [fence], wordnet: hedge.n.01}
  helmet: {wordnet: helmet.n.01}
  highway: {parents: [road], wordnet: highway.n.01}
  hill: {parents: [formation], wordnet: hill.n.01}
  horizon: {wordnet: horizon.n.01}
  horse: {wordnet: horse.n.01}
  house: {parents: [building], wordnet: house.n.01}
  hut: {parents: [shelter], wordnet: hovel.n.01}
  island: {parents: [ground], wordnet: island.n.01}
  jacket: {wordnet: jacket.n.01}
  jean: {parents: [clothes, pant, trouser], wordnet: jean.n.01}
  jeep: {parents: [car], wordnet: jeep.n.01}
  jersey: {parents: [shirt], wordnet: jersey.n.03}
  jetty: {wordnet: breakwater.n.01}
  jumper: {wordnet: sweater.n.01}
  jungle: {parents: [forest], wordnet: jungle.n.03}
  kid: {parents: [people, person], wordnet: child.n.01}
  lagoon: {parents: [lake], wordnet: lagoon.n.01}
  lake: {parents: [water], wordnet: lake.n.01}
  lamp: {wordnet: lamp.n.01}
  landscape: {parents: [area], wordnet: landscape.n.01}
  lane: {wordnet: lane.n.01}
  lawn: {parents: [field], wordnet: lawn.n.01}
  leave: {part_of: [plant], wordnet: leaf.n.01}
  leg: {part_of: [body], wordnet: leg.n.01}
  level: {wordnet: none}
  life: {wordnet: none}
  light: {wordnet: light.n.02}
  line: {wordnet: line.n.01}
  lion: {wordnet: lion.n.01}
  llama: {wordnet: llama.n.01}
  lookout: {wordnet: lookout.n.02}
  lot: {wordnet: lot.n.02}
  luggage: {wordnet: baggage.n.01}
  man: {parents: [adult], wordnet: man.n.01}
  meadow: {wordnet: hayfield.n.01}
  middle: {wordnet: none}
  monument: {wordnet: memorial.n.03}
  mountain: {parents: [formation], wordnet: mountain.n.01}
  mummy: {wordnet: mummy.n.02}
  neck: {part_of: [body], wordnet: neck.n.01}
  net: {parents: [cloth], wordnet: net.n.06}
  night: {wordnet: night.n.01}
  one: {wordnet: none}
  orange: {wordnet: orange.n.02}
  ornament: {wordnet: decoration.n.01}
  painting: {wordnet: painting.n.01}
  palm: {parents: [tree], wordnet: palm.n.03}
  pant: {wordnet: trouser.n.01}
  park: {wordnet: park.n.01}
  path: {wordnet: path.n.02}
  pavement: {wordnet: pavement.n.01}
  paving: {wordnet: paving.n.01}
  peak: {wordnet: peak.n.04}
  penguin: {parents: [bird], wordnet: penguin.n.01}
  people: {wordnet: person.n.01}
  person: {wordnet: person.n.01}
  photo: {wordnet: photograph.n.01}
  picture: {wordnet: picture.n.01}
  pillow: {wordnet: pillow.n.01}
  pinnacle: {parents: [tower], wordnet: pinnacle.n.01}
  plane: {wordnet: airplane.n.01}
  plant: {wordnet: plant.n.02}
  plate: {part_of: [table], wordnet: plate.n.04}
  player: {parents: [people, person], wordnet: player.n.01}
  pole: {wordnet: pole.n.01}
  polo: {parents: [shirt], wordnet: polo_shirt.n.01}
  pond: {parents: [lake], wordnet: pond.n.01}
  pool: {wordnet: pool.n.01}
  port: {wordnet: port.n.01}
  portrait: {parents: [picture], wordnet: portrait.n.02}
  pot: {wordnet: pot.n.01}
  power: {wordnet: none}
  pullover: {parents: [jumper, sweater], wordnet: pullover.n.01}
  racetrack: {wordnet: racetrack.n.01}
  racing: {wordnet: racing.n.01}
  rack: {wordnet: rack.n.01}
  rail: {part_of: [balcony], wordnet: railing.n.01}
  railing: {part_of: [balcony], wordnet: railing.n.01}
  range: {parents: [formation], wordnet: range.n.04}
  ravine: {parents: [valley], wordnet: ravine.n.01}
  red: {wordnet: red.n.01}
  reed: {parents: [plant], wordnet: reed.n.01}
  reflection: {parents: [picture], wordnet: reflection.n.05}
  restaurant: {parents: [building], wordnet: restaurant.n.01}
  ridge: {parents: [formation], wordnet: ridge.n.01}
  river: {parents: [water], wordnet: river.n.01}
  road: {wordnet: road.n.01}
  rock: {wordnet: rock.n.01}
  roof: {part_of: [building], wordnet: roof.n.01}
  room: {part_of: [building], wordnet: room.n.01}
  rope: {wordnet: rope.n.01}
  round: {wordnet: none}
  ruin: {parents: [building], wordnet: ruin.n.02}
  salt: {wordnet: salt.n.02}
  sand: {parents: [dirt], wordnet: sand.n.01}
  sea: {parents: [water], wordnet: sea.n.01}
  seat: {wordnet: seat.n.03}
  shade: {wordnet: shade.n.03}
  shelf: {wordnet: shelf.n.01}
  shelter: {wordnet: shelter.n.01}
  ship: {wordnet: ship.n.01}
  shirt: {wordnet: shirt.n.01}
  shoe: {wordnet: shoe.n.01}
  shop: {wordnet: shop.n.01}
  shore: {parents: [formation], wordnet: shore.n.01}
  short: {parents: [pant, trouser], wordnet: short_pants.n.01}
  shrub: {parents: [plant], wordnet: shrub.n.01}
  side: {wordnet: side.n.01}
  sign: {wordnet: signboard.n.01}
  skirt: {wordnet: skirt.n.02}
  skull: {parents: [bone], part_of: [head], wordnet: skull.n.01}
  sky: {wordnet: sky.n.01}
  skyline: {wordnet: skyline.n.01}
  skyscraper: {parents: [building], wordnet: skyscraper.n.01}
  slope: {parents: [formation], wordnet: slope.n.01}
  snow: {wordnet: snow.n.02}
  sock: {wordnet: sock.n.01}
  space: {wordnet: none}
  spectator: {parents: [people, person], wordnet: spectator.n.01}
  square: {wordnet: public_square.n.01}
  stadium: {wordnet: stadium.n.01}
  stage: {wordnet: stage.n.03}
  stair: {part_of: [building], wordnet: step.n.04}
  stand: {part_of: [stadium], wordnet: stand.n.10}
  statue: {wordnet: statue.n.01}
  stone: {wordnet: stone.n.02}
  street: {parents: [road], wordnet: street.n.01}
  stripe: {parents: [ornament], wordnet: band.n.03}
  summit: {wordnet: peak.n.04}
  sun: {wordnet: sun.n.01}
  sunset: {wordnet: sunset.n.02}
  surfer: {parents: [people, person], wordnet: surfer.n.01}
  sweater: {wordnet: sweater.n.01}
  table: {wordnet: table.n.02}
  table-cloth: {wordnet: tablecloth.n.01}
  team: {wordnet: team.n.01}
  tee-shirt: {parents: [shirt], wordnet: jersey.n.03}
  tennis: {wordnet: tennis.n.01}
  tent: {parents: [shelter], wordnet: tent.n.01}
  terrace: {wordnet: patio.n.01}
  terrain: {wordnet: terrain.n.01}
  tile: {wordnet: tile.n.01}
  tourist: {parents: [people, person], wordnet: tourist.n.01}
  towel: {parents: [cloth], wordnet: towel.n.01}
  tower: {wordnet: tower.n.01}
  trail: {parents: [road], wordnet: trail.n.02}
  train: {wordnet: train.n.01}
  tree: {parents: [plant], wordnet: tree.n.01}
  trouser: {wordnet: trouser.n.01}
  trunk: {part_of: [tree], wordnet: trunk.n.01}
  tussock: {wordnet: tuft.n.01}
  uniform: {wordnet: uniform.n.01}
  valley: {parents: [formation], wordnet: valley.n.01}
  vegetation: {wordnet: vegetation.n.01}
  view: {wordnet: view.n.02}
  village: {wordnet: village.n.02}
  waistcoat: {wordnet: vest.n.01}
  wall: {part_of: [room], wordnet: wall.n.01}
  water: {wordnet: body_of_water.n.01}
  waterfall: {part_of: [river], wordnet: waterfall.n.01}
  wave: {wordnet: wave.n.01}
  white: {wordnet: white.n.02}
  window: {part_of: [building], wordnet: window.n.01}
  woman: {parents: [adult], wordnet: woman.n.01}
  wood: {wordnet: wood.n.01}
  writing: {wordnet: writing.n.04}
