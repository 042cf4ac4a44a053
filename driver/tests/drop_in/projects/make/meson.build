project('product', 'c', default_options: ['buildtype=release', 'werror=true'])
executable('program', 'main.c', 'product.c')
