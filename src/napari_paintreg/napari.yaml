name: napari-paintreg
display_name: Paintreg
categories: ["Image Processing", "Transformations", "IO"]
contributions:
  commands:
    - id: napari-paintreg.reader
      title: Open an image at full depth
      python_name: napari_paintreg.widgets.contributions:get_reader
    - id: napari-paintreg.writer
      title: Save an image as TIFF, at full depth
      python_name: napari_paintreg.widgets.contributions:write_layer
    - id: napari-paintreg.sample
      title: Simulated panel painting
      python_name: napari_paintreg.widgets.contributions:sample_layers
    - id: napari-paintreg.align
      title: Align
      python_name: napari_paintreg.widgets.align_panel:align_panel
    - id: napari-paintreg.matches
      title: Matches
      python_name: napari_paintreg.widgets.matches_panel:matches_panel
    - id: napari-paintreg.cracks
      title: Cracks
      python_name: napari_paintreg.widgets.cracks_panel:cracks_panel
    - id: napari-paintreg.mosaic
      title: Mosaic
      python_name: napari_paintreg.widgets.mosaic_panel:mosaic_panel
    - id: napari-paintreg.cradle
      title: Cradle
      python_name: napari_paintreg.widgets.cradle_panel:cradle_panel
    - id: napari-paintreg.compare
      title: Compare
      python_name: napari_paintreg.widgets.compare_panel:compare_panel
    - id: napari-paintreg.project
      title: Project
      python_name: napari_paintreg.widgets.project_panel:project_panel
    - id: napari-paintreg.project_reader
      title: Open a project
      python_name: napari_paintreg.widgets.contributions:get_project_reader
  readers:
    - command: napari-paintreg.project_reader
      filename_patterns: ["*.paintreg"]
    - command: napari-paintreg.reader
      filename_patterns:
        ["*.tif", "*.tiff", "*.ptif", "*.btf", "*.png", "*.jpg", "*.jpeg", "*.jp2", "*.j2k", "*.jpf", "*.jpx", "*.bmp", "*.webp", "*.dcm", "*.dicom"]
  writers:
    - command: napari-paintreg.writer
      display_name: Paintreg TIFF
      layer_types: ["image"]
      filename_extensions: [".tif", ".tiff"]
  sample_data:
    - command: napari-paintreg.sample
      key: panel
      display_name: Simulated panel painting
  widgets:
    - command: napari-paintreg.align
      display_name: Align
      tabify: true
    - command: napari-paintreg.matches
      display_name: Matches
      tabify: true
    - command: napari-paintreg.cracks
      display_name: Cracks
      tabify: true
    - command: napari-paintreg.mosaic
      display_name: Mosaic
      tabify: true
    - command: napari-paintreg.cradle
      display_name: Cradle
      tabify: true
    - command: napari-paintreg.compare
      display_name: Compare
      tabify: true
    - command: napari-paintreg.project
      display_name: Project
      tabify: true
