from tfretina.cli import main

main(prog_name="tfretina")
