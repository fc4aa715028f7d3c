# The protocol of the BED-YOLO paper. Its data: tomato early blight, late blight, leaf mold and septoria, in 1,218 field
# photos (LabelImg YOLO) and 656 from PlantVillage. The paper gives no magnitudes: those marked "ours" are leafdata's.
# The paper augments before it splits, which leaks. Here the split comes first, so expect lower scores.
# PlantVillage's derived leaf boxes are never scored beside drawn ones. To train on them where the drawn boxes mark
# lesions, first run: leafdata ingest PLANTVILLAGE --keep-derived

models: [yolov10n, bed-yolo]
metric: map50_95  # ours
score_on: hold-out

split:
  ratio: 8:2  # balanced by class and source; val is a ninth of the 8

augment:
  copies: 1      # x2
  balance: true  # more for the rarer classes
  transforms:    # the kinds are the paper's; every number is ours
    - RandomRotate90: {p: 1}
    - Rotate: {limit: 10, p: 0.5}
    - RandomCropFromBorders: {crop_left: 0.1, crop_right: 0.1, crop_top: 0.1, crop_bottom: 0.1, p: 0.5}
    - RandomBrightnessContrast: {brightness_limit: 0.15, contrast_limit: 0, p: 0.8}
    - GaussNoise: {std_range: [0.01, 0.03], p: 0.3}

train:
  epochs: 300
  imgsz: 640
  batch: 16
  optimizer: SGD
  lr0: 0.01
  momentum: 0.937
  nbs: 64              # this and the next are Ultralytics' own
  warmup_bias_lr: 0.1
  weight_decay: 0.005
