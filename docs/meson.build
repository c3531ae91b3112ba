install_man('poolshim.1')
