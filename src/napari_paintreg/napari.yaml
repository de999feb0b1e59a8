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
    - id: napari-paintreg.canvas_sample
      title: Simulated painting on canvas
      python_name: napari_paintreg.widgets.contributions:canvas_layers
    - id: napari-paintreg.project
      title: The images and their versions, and saving
      python_name: napari_paintreg.widgets.project.panel:ProjectPanel
    - id: napari-paintreg.mosaic
      title: Join plates or frames into one image
      python_name: napari_paintreg.widgets.mosaic.panel:MosaicPanel
    - id: napari-paintreg.align
      title: Lay the images on one another
      python_name: napari_paintreg.widgets.align.panel:AlignPanel
    - id: napari-paintreg.matches
      title: Check what an alignment rests on
      python_name: napari_paintreg.widgets.matches.panel:MatchesPanel
    - id: napari-paintreg.cradle
      title: Remove a cradle from an X-ray
      python_name: napari_paintreg.widgets.cradle.panel:CradlePanel
    - id: napari-paintreg.canvas
      title: Count a canvas's threads, and remove its weave
      python_name: napari_paintreg.widgets.canvas.panel:CanvasPanel
    - id: napari-paintreg.cracks
      title: Find the craquelure
      python_name: napari_paintreg.widgets.cracks.panel:CracksPanel
    - id: napari-paintreg.bands
      title: Browse XRF maps and spectral cubes
      python_name: napari_paintreg.widgets.bands.panel:BandsPanel
    - id: napari-paintreg.compare
      title: Look from one layer to another
      python_name: napari_paintreg.widgets.compare.panel:ComparePanel
    - id: napari-paintreg.tone
      title: Tone, sharpen, straighten and crop, for the eye
      python_name: napari_paintreg.widgets.tone.panel:TonePanel
    - id: napari-paintreg.condition
      title: Map the condition, pin notes, and measure
      python_name: napari_paintreg.widgets.condition.panel:ConditionPanel
    - id: napari-paintreg.export
      title: Hand the work on
      python_name: napari_paintreg.widgets.export.panel:ExportPanel
    - id: napari-paintreg.project_reader
      title: Open a project
      python_name: napari_paintreg.widgets.contributions:get_project_reader
  readers:
    - command: napari-paintreg.project_reader
      filename_patterns: ["*.paintreg"]
    - command: napari-paintreg.reader
      filename_patterns:
        ["*.tif", "*.tiff", "*.ptif", "*.btf", "*.png", "*.jpg", "*.jpeg", "*.jp2", "*.j2k", "*.jpf", "*.jpx", "*.bmp", "*.webp", "*.dcm", "*.dicom", "*.hdr"]
  writers:
    - command: napari-paintreg.writer
      display_name: Paintreg TIFF
      layer_types: ["image"]
      filename_extensions: [".tif", ".tiff"]
  sample_data:
    - command: napari-paintreg.sample
      key: panel
      display_name: Simulated panel painting
    - command: napari-paintreg.canvas_sample
      key: on_canvas
      display_name: Simulated painting on canvas
  widgets:
    - command: napari-paintreg.project
      display_name: Project
    - command: napari-paintreg.mosaic
      display_name: Mosaic
      tabify: true
    - command: napari-paintreg.align
      display_name: Align
      tabify: true
    - command: napari-paintreg.matches
      display_name: Matches
      tabify: true
    - command: napari-paintreg.cradle
      display_name: Cradle
      tabify: true
    - command: napari-paintreg.canvas
      display_name: Canvas
      tabify: true
    - command: napari-paintreg.cracks
      display_name: Cracks
      tabify: true
    - command: napari-paintreg.bands
      display_name: Bands
      tabify: true
    - command: napari-paintreg.compare
      display_name: Compare
      tabify: true
    - command: napari-paintreg.tone
      display_name: Tone
      tabify: true
    - command: napari-paintreg.condition
      display_name: Condition
      tabify: true
    - command: napari-paintreg.export
      display_name: Export
      tabify: true
