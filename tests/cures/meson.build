cures_driver = shared_library(
  'cuda', 'driver.c', '../standin/device.c', '../standin/graphs.c', soversion: '1',
  dependencies: standin_dep, link_args: '-Wl,-Bsymbolic',
)
executable('client', 'client.c', dependencies: standin_dep, link_with: cures_driver)
