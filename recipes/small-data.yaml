# For a few hundred photos: a backbone that has learnt ImageNet, beside the usual baseline. It downloads 15 MB, once.

models: [yolov8n, yolov8n+timm/mobilenetv4_conv_small]
score_on: folds

per_model:
  timm/mobilenetv4_conv_small: {pretrained: true}  # in every model that has it
