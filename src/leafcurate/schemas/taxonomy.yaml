# A label is crop/condition. Case, spaces and punctuation never matter, nor does the order of crop and condition, nor
# a "leaf" or "disease" beside either, so only other words need an alias.

# Other names of a condition, on whichever crop has it. Each of `other_crops` has all of these.
conditions:
  healthy: [health, normal, 健康]
  bacterial_spot: [bacterial leaf spot, 细菌性斑点病]
  early_blight: [早疫病]
  late_blight: [晚疫病]
  powdery_mildew: [白粉病]

# `names` are other names of the crop. The aliases under `conditions` hold for that crop alone.
crops:
  apple:
    names: [苹果]
    conditions:
      healthy: []
      scab: [apple scab]
      black_rot: [frog eye leaf spot, frog eye spot, frog eye] # one fungus, on fruit and on leaves
      cedar_apple_rust: [rust, cedar rust]
      powdery_mildew: []
  apricot:
    names: [apricot tree, 杏, 杏树]
    conditions:
      healthy: []
      brown_rot: [褐腐病]
      powdery_mildew: []
      scab: [疮痂病]
      bacterial_leaf_spot: [bacterial spot, 细菌性叶斑病, 细菌性穿孔病]
      almond_bee: [almond wasp, 杏仁蜂]
      apricot_sore: [sore, 杏疔病, 杏疔]
      scale_chosomiasis: [scale insect, scale insects, 介壳虫, 蚧壳虫]
      apricot_moth: [moth, 食心虫]
  blueberry:
    conditions:
      healthy: []
  cherry:
    names: [cherry including sour]
    conditions:
      healthy: []
      powdery_mildew: []
  corn:
    names: [maize, corn maize, 玉米]
    conditions:
      healthy: []
      gray_leaf_spot: [grey leaf spot, cercospora leaf spot, cercospora leaf spot gray leaf spot]
      common_rust: [rust]
      northern_leaf_blight: [leaf blight]
  grape:
    names: [grapes, grapevine, 葡萄]
    conditions:
      healthy: []
      black_rot: []
      esca: [esca black measles, black measles]
      leaf_blight: [leaf blight isariopsis leaf spot, isariopsis leaf spot]
  orange:
    conditions:
      healthy: []
      citrus_greening: [huanglongbing, haunglongbing, haunglongbing citrus greening, huanglongbing citrus greening]
  peach:
    conditions:
      healthy: []
      bacterial_spot: []
  pepper:
    names: [bell pepper, pepper bell, sweet pepper, capsicum]
    conditions:
      healthy: []
      bacterial_spot: []
  potato:
    names: [马铃薯]
    conditions:
      healthy: []
      early_blight: []
      late_blight: []
  raspberry:
    conditions:
      healthy: []
  soybean:
    names: [soyabean]
    conditions:
      healthy: []
  squash:
    conditions:
      healthy: []
      powdery_mildew: []
  strawberry:
    names: [草莓]
    conditions:
      healthy: []
      leaf_scorch: []
  tomato:
    names: [tomatoes, cherry tomato, 番茄, 西红柿]
    conditions:
      healthy: []
      bacterial_spot: []
      early_blight: []
      late_blight: []
      leaf_mold: [mold, leaf mould, 叶霉病]
      septoria_leaf_spot: [septoria, spot blight, 斑枯病]
      spider_mites:
        - spider mite
        - red spider mite
        - two spotted spider mite
        - two spotted spider mites
        - spider mites two spotted spider mite
        - 红蜘蛛
      target_spot: []
      yellow_leaf_curl_virus: [yellow leaf curl, yellow virus, tylcv, 黄化曲叶病毒病]
      mosaic_virus: [mosaic, 花叶病毒病]
      leaf_miner: [leaf miners, 潜叶蝇]
      # The Taiwan set's own. Black mold is not known to be leaf mold, nor gray spot to be Septoria.
      black_mold: [black leaf mold, black mould]
      gray_spot: [gray leaf spot, grey spot, grey leaf spot]
      powdery_mildew: []

# `labels` is for a user's file: whole names that the rules above would not read, each with its label.
labels: {}

# The sections below are built in, and a user's file has none of them.

# In PlantDoc, and there alone, a leaf with no disease in its name is healthy.
plantdoc_names:
  Apple leaf: apple/healthy
  Bell_pepper leaf: pepper/healthy
  Bell_pepper leaf spot: pepper/bacterial_spot
  Blueberry leaf: blueberry/healthy
  Cherry leaf: cherry/healthy
  grape leaf: grape/healthy
  Peach leaf: peach/healthy
  Potato leaf: potato/healthy
  Raspberry leaf: raspberry/healthy
  Soyabean leaf: soybean/healthy
  Soybean leaf: soybean/healthy
  Strawberry leaf: strawberry/healthy
  Tomato leaf: tomato/healthy

# Crops whose diseases are not listed here, with their other names. A class that names one is never put under
# another crop. Crops that are everyday words too (date, fig) are left out.
other_crops:
  alfalfa: [lucerne]
  almond: []
  artichoke: []
  asparagus: []
  avocado: []
  banana: [plantain, 香蕉]
  barley: [大麦]
  basil: []
  bean: [beans, common bean, 菜豆]
  beet: [beetroot]
  betel: []
  bitter_gourd: [苦瓜]
  black_gram: []
  black_pepper: []
  blackberry: []
  bottle_gourd: []
  broccoli: []
  cabbage: [甘蓝]
  cacao: [cocoa]
  cannabis: [hemp]
  canola: [rapeseed, oilseed rape, 油菜]
  cardamom: []
  carrot: [胡萝卜]
  cashew: []
  cassava: [manioc, 木薯]
  cauliflower: []
  celery: [芹菜]
  chestnut: []
  chickpea: []
  chili: [chilli, chili pepper, chilli pepper]
  chinese_cabbage: [白菜]
  citrus: [柑橘]
  coconut: []
  coffee: [咖啡]
  cotton: [棉花]
  cowpea: []
  cranberry: []
  cucumber: [黄瓜]
  dragon_fruit: [pitaya]
  durian: []
  eggplant: [aubergine, brinjal, 茄子]
  faba_bean: [broad bean]
  garlic: [大蒜]
  ginger: [生姜]
  grapefruit: []
  guava: []
  hazelnut: []
  jackfruit: []
  jamun: []
  jujube: []
  jute: []
  kale: []
  kiwifruit: [kiwi, 猕猴桃]
  leek: []
  lemon: [柠檬]
  lentil: []
  lettuce: [生菜]
  lychee: [litchi, 荔枝]
  mandarin: []
  mango: [芒果]
  maple: []
  melon: [muskmelon, cantaloupe, 甜瓜]
  millet: [pearl millet]
  mulberry: []
  mung_bean: []
  mustard: []
  nectarine: []
  oat: [oats]
  oil_palm: []
  okra: []
  olive: []
  onion: [洋葱]
  papaya: []
  passion_fruit: []
  pea: [peas, 豌豆]
  peanut: [groundnut, 花生]
  pear: [梨, 梨树]
  pecan: []
  persimmon: []
  pigeon_pea: []
  pineapple: []
  pistachio: []
  plum: []
  pomegranate: [石榴]
  pumpkin: [南瓜]
  quinoa: []
  radish: [萝卜]
  rice: [paddy, 水稻]
  rose: []
  rubber: []
  rye: []
  sesame: []
  sorghum: [高粱]
  spinach: [菠菜]
  sugar_beet: [甜菜]
  sugarcane: [甘蔗]
  sunflower: [向日葵]
  sweet_potato: [甘薯]
  taro: []
  tea: [茶树, 茶叶]
  tobacco: [烟草]
  turmeric: []
  turnip: []
  walnut: [核桃]
  watermelon: [西瓜]
  wheat: [小麦]
  yam: []
  zucchini: [courgette, 西葫芦]

# Diseases and pests that bear one crop's name and attack others. With a crop from elsewhere, that crop holds.
named_after_a_crop:
  - alfalfa mosaic
  - almond bee
  - almond wasp
  - beet armyworm
  - beet curly top
  - cabbage looper
  - citrus canker
  - citrus greening
  - cotton aphid
  - cotton bollworm
  - cucumber beetle
  - cucumber mosaic
  - green peach aphid
  - melon aphid
  - orange rust
  - plum curculio
  - plum pox
  - potato virus
  - tobacco mosaic
  - tobacco streak
  - tomato spotted wilt
  - watermelon mosaic
  - zucchini yellow mosaic
  - 黄瓜花叶病
  - 烟草花叶病
