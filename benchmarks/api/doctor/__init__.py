"""`doctor`: will a profile work on this machine, and what will it cost?"""
