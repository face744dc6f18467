site_name: paddlemem
use_directory_urls: false # so that the site opens from a folder
theme:
  name: material
  font: false # it would be fetched from the network
  features: [content.code.copy, navigation.sections]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }
markdown_extensions:
  - pymdownx.superfences
  - toc:
      # GitHub's anchors, which keep Chinese.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }
plugins:
  - search:
      separator: '[\s\-]+|(?<=[\u4e00-\u9fff])' # Chinese has no spaces
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - User's guide:
      - index.md
      - guide/ram.md
      - guide/gpu.md
      - guide/kernel.md
      - guide/service.md
      - guide/fix.md
      - guide/ai-studio.md
  - 使用指南:
      - index.zh-CN.md
      - guide/ram.zh-CN.md
      - guide/gpu.zh-CN.md
      - guide/kernel.zh-CN.md
      - guide/service.zh-CN.md
      - guide/fix.zh-CN.md
      - guide/ai-studio.zh-CN.md
      - fitting.zh-CN.md
  - In detail:
      - reading-the-output.md
      - holders.md
      - devices.md
      - fitting.md
      - crashes.md
      - processes.md
      - proving-a-fix.md
      - tools.md
      - jupyterlab.md
      - platforms.md
      - reference.md
      - Kinds of leak:
          - leaks/caches.md
          - leaks/compiled.md
          - leaks/containers.md
          - leaks/cycles.md
          - leaks/exceptions.md
          - leaks/figures.md
          - leaks/graphs.md
          - leaks/hooks.md
          - leaks/loaders.md
          - leaks/native.md
          - leaks/notebooks.md
          - leaks/threads.md
          - leaks/views.md
  - How it works:
      - method.md
      - safety.md
      - accuracy.md
      - performance.md
      - comparison.md
      - architecture.md
      - run-format.md
