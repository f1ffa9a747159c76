# A label is crop/condition. Case, spaces and punctuation never matter, nor does the order of crop and condition, nor
# a "leaf" or "disease" beside either, so only other words need an alias.

# Other names of a condition, on whichever crop.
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
      black_rot: []
      cedar_apple_rust: [rust, cedar rust]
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
    names: [葡萄]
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
    names: [bell pepper, pepper bell]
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
    names: [番茄, 西红柿]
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

# Whole names that the rules above would not read.
labels:
  Bell_pepper leaf spot: pepper/bacterial_spot
