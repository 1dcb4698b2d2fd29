# on the fitted recordings, the spacing RMSE went from 2.14 m to 0.16 m; collisions: 0
format_version: 2
controller: idm
controller.a: 6.0
controller.b: 2.549
controller.T: 1.289
controller.s0: 0.7309
controller.v0: 19.22
controller.delta: 4.318
