format: hmlc-hierarchy
version: 1
name: espgame
source: >-
  The 268 tags of ESP Game (von Ahn and Dabbish, 2004), linked by the is-a and part-of relations of WordNet
  3.0 (Princeton University). hmlc build-hierarchy chose the senses, except 45 model-labelled corrections.
  This is not the ML-MG paper's own file: its edges differ, so results on it are not comparable with that
  paper's.
classes:
  airplane: {wordnet: airplane.n.01}
  album: {wordnet: album.n.01}
  america: {parents: [country], wordnet: united_states.n.01}
  animal: {wordnet: animal.n.01}
  anime: {wordnet: none}
  arm: {wordnet: arm.n.01}
  army: {wordnet: army.n.01}
  arrow: {wordnet: arrow.n.01}
  art: {wordnet: art.n.01}
  asian: {parents: [people, person], wordnet: asian.n.01}
  baby: {parents: [people, person], wordnet: baby.n.01}
  bag: {wordnet: bag.n.01}
  bald: {}
  ball: {wordnet: ball.n.01}
  band: {wordnet: dance_band.n.01}
  beach: {wordnet: beach.n.01}
  beak: {part_of: [bird, face], wordnet: beak.n.02}
  bear: {parents: [animal], wordnet: bear.n.01}
  beard: {parents: [hair], part_of: [face, man], wordnet: beard.n.01}
  bed: {part_of: [home], wordnet: bed.n.01}
  bike: {wordnet: bicycle.n.01}
  bikini: {wordnet: bikini.n.02}
  bird: {parents: [animal], wordnet: bird.n.01}
  black: {parents: [colors], wordnet: black.n.01}
  blonde: {parents: [colors], wordnet: blond.n.02}
  blue: {parents: [colors], wordnet: blue.n.01}
  board: {wordnet: board.n.02}
  boat: {wordnet: boat.n.01}
  book: {wordnet: book.n.01}
  books: {wordnet: book.n.01}
  bottle: {wordnet: bottle.n.01}
  box: {wordnet: box.n.01}
  boy: {parents: [people, person], wordnet: male_child.n.01}
  brick: {wordnet: brick.n.01}
  brown: {parents: [colors], wordnet: brown.n.01}
  bug: {parents: [insect], wordnet: bug.n.01}
  building: {wordnet: building.n.01}
  button: {wordnet: button.n.01}
  car: {wordnet: car.n.01}
  card: {parents: [paper], wordnet: card.n.01}
  cartoon: {parents: [film, movie], wordnet: cartoon.n.02}
  castle: {wordnet: castle.n.02}
  cat: {parents: [animal], wordnet: cat.n.01}
  cd: {wordnet: compact_disk.n.01}
  chair: {wordnet: chair.n.01}
  chart: {wordnet: chart.n.01}
  child: {parents: [people, person], wordnet: child.n.01}
  chinese: {parents: [asian], wordnet: chinese.n.02}
  church: {parents: [building], wordnet: church.n.02}
  circle: {parents: [oval], wordnet: circle.n.01}
  city: {wordnet: city.n.01}
  click: {wordnet: click.n.04}
  cloud: {part_of: [sky], wordnet: cloud.n.02}
  coat: {wordnet: coat.n.01}
  coin: {wordnet: coin.n.01}
  colors: {wordnet: color.n.01}
  com: {}
  comic: {parents: [magazine], wordnet: comic_book.n.01}
  computer: {parents: [machine], wordnet: computer.n.01}
  country: {wordnet: country.n.02}
  couple: {parents: [family], wordnet: couple.n.02}
  cover: {wordnet: binding.n.05}
  cross: {wordnet: cross.n.01}
  crowd: {wordnet: crowd.n.01}
  cup: {part_of: [table], wordnet: cup.n.01}
  dance: {parents: [art], wordnet: dance.n.01}
  dark: {wordnet: dark.n.01}
  desert: {wordnet: desert.n.01}
  design: {wordnet: design.n.04}
  diagram: {parents: [drawing], wordnet: diagram.n.01}
  dirt: {wordnet: soil.n.02}
  dog: {parents: [animal], wordnet: dog.n.01}
  doll: {parents: [toy], wordnet: doll.n.01}
  door: {part_of: [wall], wordnet: door.n.01}
  dot: {wordnet: point.n.09}
  drawing: {wordnet: drawing.n.02}
  dress: {wordnet: dress.n.01}
  drink: {wordnet: drink.n.01}
  ear: {part_of: [head], wordnet: ear.n.01}
  earth: {parents: [planet], wordnet: earth.n.01}
  eat: {}
  eye: {part_of: [face], wordnet: eye.n.01}
  face: {part_of: [head], wordnet: face.n.01}
  family: {wordnet: family.n.02}
  feet: {part_of: [legs], wordnet: foot.n.01}
  fence: {wordnet: fence.n.01}
  field: {wordnet: field.n.01}
  fight: {wordnet: fight.n.02}
  film: {parents: [show], wordnet: movie.n.01}
  finger: {part_of: [hand], wordnet: finger.n.01}
  fire: {wordnet: fire.n.01}
  fish: {parents: [animal], wordnet: fish.n.01}
  fishing: {parents: [sport], wordnet: fishing.n.01}
  flag: {parents: [design], wordnet: flag.n.01}
  floor: {part_of: [room], wordnet: floor.n.01}
  flower: {parents: [plant], wordnet: flower.n.01}
  fly: {parents: [insect], wordnet: fly.n.01}
  food: {wordnet: food.n.01}
  football: {parents: [game, sport], wordnet: football.n.01}
  forest: {wordnet: forest.n.01}
  free: {wordnet: none}
  fur: {wordnet: fur.n.01}
  game: {wordnet: game.n.01}
  girl: {parents: [woman], wordnet: girl.n.01}
  glass: {wordnet: glass.n.01}
  glasses: {wordnet: spectacles.n.01}
  globe: {parents: [model], wordnet: globe.n.03}
  gold: {parents: [yellow], wordnet: amber.n.01}
  graph: {wordnet: graph.n.01}
  grass: {parents: [plant], wordnet: grass.n.01}
  gray: {parents: [colors], wordnet: gray.n.01}
  green: {parents: [colors], wordnet: green.n.01}
  group: {wordnet: none}
  guitar: {wordnet: guitar.n.01}
  gun: {wordnet: gun.n.01}
  guy: {parents: [man], wordnet: guy.n.01}
  hair: {wordnet: hair.n.01}
  hand: {part_of: [arm], wordnet: hand.n.01}
  handle: {part_of: [bike], wordnet: handle.n.01}
  hat: {wordnet: hat.n.01}
  head: {part_of: [animal], wordnet: head.n.01}
  heart: {wordnet: heart.n.07}
  helmet: {wordnet: helmet.n.02}
  hill: {wordnet: hill.n.01}
  home: {wordnet: dwelling.n.01}
  hook: {wordnet: hook.n.01}
  horse: {parents: [animal], wordnet: horse.n.01}
  hot: {}
  house: {parents: [building, home], wordnet: house.n.01}
  ice: {wordnet: ice.n.01}
  icon: {wordnet: icon.n.01}
  insect: {parents: [animal], wordnet: insect.n.01}
  internet: {wordnet: internet.n.01}
  jacket: {parents: [coat], wordnet: jacket.n.01}
  japanese: {parents: [asian], wordnet: japanese.n.01}
  jump: {wordnet: jump.n.06}
  kid: {parents: [people, person], wordnet: child.n.01}
  lady: {parents: [woman], wordnet: lady.n.01}
  lake: {parents: [water], wordnet: lake.n.01}
  leaf: {part_of: [plant], wordnet: leaf.n.01}
  legs: {wordnet: leg.n.01}
  letter: {part_of: [mail], wordnet: letter.n.01}
  light: {wordnet: light.n.02}
  line: {wordnet: line.n.02}
  lip: {part_of: [face], wordnet: lip.n.01}
  logo: {wordnet: logo.n.01}
  machine: {wordnet: machine.n.01}
  magazine: {wordnet: magazine.n.01}
  mail: {wordnet: mail.n.01}
  man: {parents: [people, person], wordnet: man.n.01}
  map: {wordnet: map.n.01}
  metal: {wordnet: metallic_element.n.01}
  microphone: {wordnet: microphone.n.01}
  model: {wordnet: model.n.04}
  money: {wordnet: money.n.01}
  moon: {wordnet: moon.n.01}
  mountain: {wordnet: mountain.n.01}
  mouse: {parents: [animal], wordnet: mouse.n.01}
  mouth: {part_of: [face], wordnet: mouth.n.01}
  movie: {parents: [show], wordnet: movie.n.01}
  music: {wordnet: music.n.01}
  necklace: {wordnet: necklace.n.01}
  night: {wordnet: night.n.01}
  nose: {part_of: [face], wordnet: nose.n.01}
  numbers: {wordnet: numeral.n.01}
  ocean: {parents: [water], wordnet: ocean.n.01}
  old: {wordnet: none}
  online: {}
  orange: {parents: [colors], wordnet: orange.n.02}
  oval: {wordnet: ellipse.n.01}
  page: {parents: [paper], wordnet: page.n.01}
  painting: {parents: [art], wordnet: painting.n.01}
  paper: {wordnet: paper.n.01}
  party: {wordnet: party.n.04}
  people: {wordnet: person.n.01}
  person: {wordnet: person.n.01}
  phone: {wordnet: telephone.n.01}
  photo: {wordnet: photograph.n.01}
  picture: {wordnet: picture.n.01}
  pink: {parents: [colors], wordnet: pink.n.01}
  plane: {wordnet: airplane.n.01}
  planet: {wordnet: planet.n.01}
  plant: {wordnet: plant.n.02}
  plate: {part_of: [table], wordnet: plate.n.04}
  play: {wordnet: play.n.08}
  point: {wordnet: point.n.02}
  pole: {wordnet: pole.n.01}
  poster: {wordnet: poster.n.01}
  pot: {wordnet: pot.n.01}
  purple: {parents: [colors], wordnet: purple.n.01}
  rectangle: {wordnet: rectangle.n.01}
  red: {parents: [colors], wordnet: red.n.01}
  ring: {wordnet: ring.n.08}
  river: {parents: [water], wordnet: river.n.01}
  road: {wordnet: road.n.01}
  rock: {wordnet: rock.n.01}
  roof: {part_of: [building], wordnet: roof.n.01}
  room: {part_of: [building], wordnet: room.n.01}
  round: {wordnet: none}
  run: {wordnet: run.n.07}
  sand: {parents: [dirt], wordnet: sand.n.01}
  school: {parents: [building], wordnet: school.n.02}
  screen: {part_of: [computer], wordnet: screen.n.03}
  sea: {parents: [water], wordnet: sea.n.01}
  shadow: {parents: [dark], wordnet: shadow.n.01}
  shield: {wordnet: shield.n.01}
  ship: {wordnet: ship.n.01}
  shirt: {wordnet: shirt.n.01}
  shoes: {wordnet: shoe.n.01}
  shop: {wordnet: shop.n.01}
  show: {wordnet: show.n.03}
  sign: {wordnet: signboard.n.01}
  silver: {parents: [gray], wordnet: ash_grey.n.01}
  sing: {}
  singer: {parents: [people, person], wordnet: singer.n.01}
  sit: {}
  site: {parents: [computer], wordnet: web_site.n.01}
  sketch: {parents: [drawing], wordnet: sketch.n.01}
  sky: {wordnet: sky.n.01}
  small: {wordnet: none}
  smile: {wordnet: smile.n.01}
  smoke: {wordnet: smoke.n.01}
  snow: {wordnet: snow.n.02}
  soldier: {parents: [people, person], wordnet: soldier.n.01}
  space: {wordnet: outer_space.n.01}
  sport: {wordnet: sport.n.01}
  square: {parents: [rectangle], wordnet: square.n.01}
  star: {wordnet: star.n.01}
  statue: {parents: [art], wordnet: statue.n.01}
  stone: {wordnet: rock.n.01}
  store: {wordnet: shop.n.01}
  street: {parents: [road], wordnet: street.n.01}
  stripes: {parents: [design], wordnet: band.n.03}
  suit: {wordnet: suit.n.01}
  sun: {parents: [star], wordnet: sun.n.01}
  swim: {parents: [sport], wordnet: swimming.n.01}
  sword: {wordnet: sword.n.01}
  table: {wordnet: table.n.02}
  tail: {wordnet: tail.n.01}
  teeth: {wordnet: tooth.n.01}
  tent: {wordnet: tent.n.01}
  tie: {wordnet: necktie.n.01}
  time: {wordnet: time.n.01}
  tower: {wordnet: tower.n.01}
  toy: {wordnet: plaything.n.01}
  train: {wordnet: train.n.01}
  tree: {parents: [plant], wordnet: tree.n.01}
  triangle: {wordnet: triangle.n.01}
  truck: {wordnet: truck.n.01}
  tv: {wordnet: television_receiver.n.01}
  usa: {parents: [country], wordnet: united_states.n.01}
  wall: {part_of: [room], wordnet: wall.n.01}
  war: {wordnet: war.n.01}
  watch: {wordnet: watch.n.01}
  water: {wordnet: body_of_water.n.01}
  wave: {wordnet: wave.n.01}
  web: {wordnet: world_wide_web.n.01}
  website: {parents: [computer], wordnet: web_site.n.01}
  wheel: {wordnet: wheel.n.01}
  white: {parents: [colors], wordnet: white.n.02}
  window: {part_of: [building], wordnet: window.n.01}
  wing: {wordnet: none}
  woman: {parents: [people, person], wordnet: woman.n.01}
  wood: {wordnet: wood.n.01}
  word: {wordnet: word.n.01}
  world: {parents: [planet], wordnet: earth.n.01}
  writing: {wordnet: writing.n.04}
  yellow: {parents: [colors], wordnet: yellow.n.01}
