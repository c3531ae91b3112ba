cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif
python = find_program('python3')

subdir('unit')
subdir('sim')
subdir('preload')
subdir('reports')
subdir('settings')
subdir('gpu')
subdir('bench')
subdir('install')
